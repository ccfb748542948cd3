#include "views/numa/disassembly.h"

#include "base/order.h"
#include "symbols/listing/listing.h"
#include "symbols/listing/objdump.h"

#include <inttypes.h>

enum {
    BYTES_PER_LINE = 7,
    BYTES_COLUMN_WIDTH = 3 * BYTES_PER_LINE,
    LONGEST_INSTRUCTION = 15,
    NEARBY = 256, /* addresses without a symbol that are this close share a block */
};

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    char *name; /* NULL where no symbol is known; `end` is then just past the last address */
} Range;

typedef struct {
    const DisassemblySource *source;
    ElfFile *elf;
    GArray *wanted;    /* of addresses, sorted */
    GPtrArray *blocks; /* of text */
} Disassembler;

/* How many sorted addresses, or lines, which start with theirs, are at most this address. */
static size_t count_up_to(const GArray *items, uint64_t address)
{
    size_t size = g_array_get_element_size((GArray *)items);
    return COUNT_LEADING(i, items->len, compare_u64(items->data + i * size, &address) <= 0);
}

/* Reads "  ADDRESS:\tBYTES\tTEXT". A line of more bytes alone is no instruction. */
static bool parse_instruction(const char *line, uint64_t *address)
{
    char *end;
    *address = g_ascii_strtoull(line, &end, 16);
    return end != line && *end == ':' && end[1 + strspn(end + 1, " \t0123456789abcdef")] != '\0' &&
           !strstr(end, "file format ");
}

/* Appends the block's instructions to `lines`, and returns the number of its last line. */
static uint32_t index_block(const char *block, uint32_t line, GArray *lines)
{
    g_auto(GStrv) texts = g_strsplit_set(block, "\n", -1);
    for (char **text = texts; *text && **text; text++) {
        DisassembledLine found = {.line = ++line};
        if (parse_instruction(*text, &found.address))
            g_array_append_val(lines, found);
    }
    return line;
}

static bool block_holds_any(const char *block, const GArray *addresses)
{
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(DisassembledLine));
    index_block(block, 0, lines);
    if (lines->len == 0)
        return false;
    const DisassembledLine *first = (const DisassembledLine *)lines->data;
    size_t count = count_up_to(addresses, first[lines->len - 1].address);
    return count > 0 && g_array_index(addresses, uint64_t, count - 1) >= first->address;
}

/* With no range, the whole file. */
static bool list_by_objdump(Disassembler *disassembler, const Range *range, GError **error)
{
    const DisassemblySource *source = disassembler->source;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "-d");
    if (range) {
        uint64_t end = range->name ? range->end : range->end + LONGEST_INSTRUCTION;
        g_autofree char *start = g_strdup_printf("--start-address=0x%" PRIx64, range->start);
        g_autofree char *stop = g_strdup_printf("--stop-address=0x%" PRIx64, end);
        g_strv_builder_add_many(builder, start, stop, NULL);
    }
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    char *const *command = source->objdump ? source->objdump : (char *[]){"objdump", NULL};
    ChildResult result;
    g_autoptr(GBytes) output =
        objdump_capture(command, (const char *const *)arguments, source->module.path,
                        source->monitor, &result, error);
    if (!output)
        return false;
    g_autofree char *text = g_strndup(g_bytes_get_data(output, NULL), g_bytes_get_size(output));
    for (char *start = text, *end; start && *start; start = end + strspn(end, "\n")) {
        end = memmem(start, text + g_bytes_get_size(output) - start, "\n\n", 2);
        end = end ? end + 1 : start + strlen(start);
        g_autofree char *block = g_strndup(start, end - start);
        if (block_holds_any(block, disassembler->wanted))
            g_ptr_array_add(disassembler->blocks, g_steal_pointer(&block));
    }
    return true;
}

static void append_instruction(GString *block, const ListedInstruction *listed,
                               const uint8_t *bytes)
{
    for (size_t first = 0; first < listed->size; first += BYTES_PER_LINE) {
        g_string_append_printf(block, "%8" PRIx64 ":\t", listed->address + first);
        size_t column = block->len;
        for (size_t i = first; i < MIN(listed->size, first + BYTES_PER_LINE); i++)
            g_string_append_printf(block, "%02x ", bytes[i]);
        if (first == 0)
            g_string_append_printf(block, "%*s\t%s",
                                   (int)(column + BYTES_COLUMN_WIDTH - block->len), "",
                                   listed->text);
        g_string_append_c(block, '\n');
    }
}

static bool list_in_process(Disassembler *disassembler, const Range *range, GError **error)
{
    uint64_t size = range->end - range->start + (range->name ? 0 : LONGEST_INSTRUCTION);
    size = MIN(size, elf_file_size(disassembler->elf) - range->offset);
    g_autoptr(GBytes) bytes = elf_file_read(disassembler->elf, range->offset, size);
    if (!bytes)
        return true;
    FunctionCode code = {.function = range->name,
                         .offset = range->offset,
                         .address = range->start,
                         .machine = elf_file_machine(disassembler->elf),
                         .bytes = bytes};
    const DisassemblySource *source = disassembler->source;
    ListingOptions options = {.symbolizer = source->symbolizer, .module = &source->module};
    g_autoptr(Listing) listing = listing_new(&code, &options, error);
    if (!listing)
        return false;
    GString *block = g_string_new(NULL);
    g_string_printf(block, "%016" PRIx64 " <%s>:\n", range->start,
                    range->name ? range->name : "??");
    const uint8_t *data = g_bytes_get_data(bytes, NULL);
    for (size_t i = 0; i < listing->instructions->len; i++) {
        const ListedInstruction *listed =
            &g_array_index(listing->instructions, ListedInstruction, i);
        if (listed->address < range->end)
            append_instruction(block, listed, data + (listed->address - range->start));
    }
    g_ptr_array_add(disassembler->blocks, g_string_free(block, FALSE));
    return true;
}

static bool find_range(const Disassembler *disassembler, uint64_t address, Range *range)
{
    *range = (Range){address, address + 1};
    if (!elf_file_address_to_offset(disassembler->elf, address, &range->offset) ||
        range->offset >= elf_file_size(disassembler->elf))
        return false;
    FunctionExtent extent;
    const DisassemblySource *source = disassembler->source;
    if (symbolizer_find_function(source->symbolizer, &source->module, range->offset, &extent))
        *range = (Range){extent.address, extent.address + extent.size, extent.offset,
                         g_strdelimit(g_strdup(extent.raw_name), "\n", ' ')};
    return true;
}

static bool extends(const Disassembler *disassembler, const Range *range, uint64_t address)
{
    if (address < range->end)
        return true;
    Range next;
    if (range->name || address - range->end > NEARBY || !find_range(disassembler, address, &next))
        return false;
    g_autofree char *name = next.name;
    return !name;
}

static bool list_ranges(Disassembler *disassembler, GError **error)
{
    uint16_t machine = elf_file_machine(disassembler->elf);
    bool in_process = !disassembler->source->objdump && (machine == EM_X86_64 || machine == EM_386);
    const uint64_t *wanted = (const uint64_t *)disassembler->wanted->data;
    for (size_t i = 0, count = disassembler->wanted->len; i < count;) {
        Range range;
        if (!find_range(disassembler, wanted[i++], &range))
            continue;
        for (; i < count && extends(disassembler, &range, wanted[i]); i++)
            range.end = MAX(range.end, wanted[i] + 1);
        bool is_listed =
            (in_process ? list_in_process : list_by_objdump)(disassembler, &range, error);
        g_free(range.name);
        if (!is_listed)
            return false;
    }
    return true;
}

static Disassembly *join_blocks(GPtrArray *blocks, uint64_t first_address)
{
    g_autoptr(GArray) first = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_array_append_val(first, first_address);
    for (size_t i = 0; i < blocks->len; i++) {
        if (block_holds_any(blocks->pdata[i], first)) {
            g_ptr_array_insert(blocks, 0, g_ptr_array_steal_index(blocks, i));
            break;
        }
    }
    Disassembly *disassembly = g_new(Disassembly, 1);
    *disassembly =
        (Disassembly){g_string_new(NULL), g_array_new(FALSE, FALSE, sizeof(DisassembledLine))};
    for (uint32_t i = 0, line = 0; i < blocks->len; i++) {
        g_string_append_printf(disassembly->text, "%s%s", i ? "\n" : "", (char *)blocks->pdata[i]);
        line = index_block(blocks->pdata[i], line, disassembly->lines) + 1;
    }
    g_array_sort(disassembly->lines, compare_u64);
    return disassembly;
}

Disassembly *disassembly_new(const DisassemblySource *source, const GArray *addresses,
                             GError **error)
{
    g_autoptr(ElfFile) elf = symbolizer_find_binary(source->symbolizer, &source->module);
    g_autoptr(GArray) wanted = g_array_copy((GArray *)addresses);
    g_array_sort(wanted, compare_u64);
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(g_free);
    Disassembler disassembler = {source, elf, wanted, blocks};
    if (elf && !list_ranges(&disassembler, error))
        return NULL;
    /* What we cannot open, objdump may: it can be a wrapper that runs on the recorded machine. */
    const char *path = source->module.path;
    bool is_special =
        g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR);
    if (!elf && !source->module.build_id && !is_special)
        list_by_objdump(&disassembler, NULL, NULL);
    if (blocks->len > 0)
        return join_blocks(blocks, g_array_index(addresses, uint64_t, 0));
    set_error(error, ERROR_NOT_FOUND,
              "cannot find the code in %s; if the binary has moved, use --substitute OLD=NEW or "
              "--source-dir DIR",
              path);
    return NULL;
}

void disassembly_free(Disassembly *disassembly)
{
    g_string_free(disassembly->text, TRUE);
    g_array_unref(disassembly->lines);
    g_free(disassembly);
}

const DisassembledLine *disassembly_find(const Disassembly *disassembly, uint64_t address)
{
    size_t count = count_up_to(disassembly->lines, address);
    const DisassembledLine *line =
        count > 0 ? &g_array_index(disassembly->lines, DisassembledLine, count - 1) : NULL;
    return line && address - line->address < LONGEST_INSTRUCTION ? line : NULL;
}
