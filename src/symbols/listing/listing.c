#include "symbols/listing/listing.h"

#include "base/bulk_text.h"
#include "base/order.h"
#include "symbols/listing/objdump.h"
#include "symbols/stored_code.h"
#include "symbols/symbolizer_private.h"

#include <Zydis/Zydis.h>

enum { MAX_TEXT = 256, USUAL_INSTRUCTION_BYTES = 4 };

typedef struct {
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    const FunctionCode *code;
    Binary *binary; /* or NULL */
    GString *text;
} X86Lister;

static void set_up_zydis(X86Lister *lister)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } STYLE[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    bool is_wide = lister->code->machine == EM_X86_64;
    ZydisDecoderInit(&lister->decoder,
                     is_wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    ZydisFormatterInit(&lister->formatter, ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < G_N_ELEMENTS(STYLE); i++)
        ZydisFormatterSetProperty(&lister->formatter, STYLE[i].property, STYLE[i].value);
}

static void append_target_name(X86Lister *lister, uint64_t target)
{
    const FunctionCode *code = lister->code;
    const NamedFunction own = {code->address, .name = (char *)code->function};
    const NamedFunction *function = &own;
    if (target - code->address >= g_bytes_get_size(code->bytes))
        function = lister->binary ? binary_function_at(lister->binary, target) : NULL;
    if (!function || !function->name)
        return;
    g_string_append(lister->text, " <");
    g_string_append(lister->text, function->name);
    if (target != function->address) {
        Digits digits;
        g_string_append(lister->text, "+0x");
        g_string_append(lister->text, text_digits(&digits, target - function->address, 16));
    }
    g_string_append_c(lister->text, '>');
}

/* Fills in the size and the target, and leaves the text in the lister. */
static void decode(X86Lister *lister, const uint8_t *bytes, size_t size, ListedInstruction *listed)
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char text[MAX_TEXT];
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&lister->decoder, bytes, size, &instruction, operands)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(&lister->formatter, &instruction, operands,
                                                    instruction.operand_count_visible, text,
                                                    sizeof text, listed->address, NULL))) {
        listed->size = 1;
        g_string_printf(lister->text, ".byte 0x%02x", bytes[0]);
        return;
    }
    listed->size = instruction.length;
    text_append(g_string_truncate(lister->text, 0), text, strlen(text));
    if (instruction.operand_count_visible > 0 && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        operands[0].imm.is_relative &&
        ZYAN_SUCCESS(
            ZydisCalcAbsoluteAddress(&instruction, operands, listed->address, &listed->target)))
        append_target_name(lister, listed->target);
}

static void list_x86(Listing *listing, const FunctionCode *code, Binary *binary)
{
    g_autoptr(GString) text = g_string_new(NULL);
    X86Lister lister = {.code = code, .binary = binary, .text = text};
    set_up_zydis(&lister);
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(code->bytes, &size);
    for (size_t at = 0; at < size;) {
        ListedInstruction instruction = {code->address + at, code->offset + at};
        decode(&lister, bytes + at, size - at, &instruction);
        instruction.text =
            g_string_chunk_insert_len(listing->strings, text->str, (gssize)text->len);
        g_array_append_val(listing->instructions, instruction);
        at += instruction.size;
    }
}

static void list_stored_text(Listing *listing, const FunctionCode *code)
{
    for (size_t i = 0; code->text && i < code->text->len; i++) {
        const CodeLine *line = &g_array_index(code->text, CodeLine, i);
        ListedInstruction instruction = {
            code->address + (line->offset - code->offset), line->offset,
            .text = g_string_chunk_insert(listing->strings, line->text ? line->text : "")};
        g_array_append_val(listing->instructions, instruction);
    }
}

static void add_source_lines(Listing *listing, const FunctionCode *code)
{
    const char *last_file = NULL;
    const char *kept_file = NULL;
    for (size_t i = 0; i < listing->instructions->len; i++) {
        ListedInstruction *listed = &g_array_index(listing->instructions, ListedInstruction, i);
        const SourceLine *line = function_code_line_at(code, listed->offset);
        if (!line || !line->file)
            continue;
        if (line->file != last_file)
            kept_file = g_string_chunk_insert_const(listing->strings, line->file);
        last_file = line->file;
        listed->file = kept_file;
        listed->line = line->line;
    }
}

Listing *listing_new(const FunctionCode *code, const ListingOptions *options, GError **error)
{
    static const ListingOptions DEFAULTS = {0};
    options = options ? options : &DEFAULTS;
    g_autoptr(Listing) listing = g_new(Listing, 1);
    size_t expected = code->bytes ? g_bytes_get_size(code->bytes) / USUAL_INSTRUCTION_BYTES : 0;
    listing->instructions = g_array_sized_new(FALSE, FALSE, sizeof(ListedInstruction), expected);
    listing->strings = g_string_chunk_new(1 << 12);
    g_autoptr(Binary) binary = NULL;
    if (code->bytes && options->symbolizer && options->module)
        binary = binary_cache_get(options->symbolizer->binaries, options->module);

    if (!code->bytes || g_bytes_get_size(code->bytes) == 0)
        list_stored_text(listing, code);
    else if (!options->objdump && (code->machine == EM_X86_64 || code->machine == EM_386))
        list_x86(listing, code, binary);
    else if (!objdump_list(listing, code, binary ? binary_file(binary) : NULL, options, error))
        return NULL;
    add_source_lines(listing, code);
    return g_steal_pointer(&listing);
}

void listing_free(Listing *listing)
{
    g_array_unref(listing->instructions);
    g_string_chunk_free(listing->strings);
    g_free(listing);
}

uint32_t listing_find(const Listing *listing, uint64_t offset)
{
    const ListedInstruction *all = (const ListedInstruction *)listing->instructions->data;
    uint32_t before = COUNT_LEADING(i, listing->instructions->len, all[i].offset <= offset);
    if (before == 0)
        return ID_NONE;
    const ListedInstruction *found = &all[before - 1];
    bool runs_to_next = found->size == 0 && before < listing->instructions->len;
    return runs_to_next || offset - found->offset < MAX(found->size, 1) ? before - 1 : ID_NONE;
}
