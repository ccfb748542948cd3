#include "mutation.h"

#include "rewrite/code/instruction.h"
#include "rewrite/elf/exception_table.h"
#include "rewrite/elf/origin.h"
#include "symbols/elf_file.h"

#include <Zydis/Zydis.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <stdlib.h>

enum { MOST_TRIES = 10000, MOST_JUMPS = 16, REGISTERS = 17 };

struct Mutator {
    const ElfImage *original;
    const ElfImage *rewritten;
    GRand *random;
    Origin origin;
    Frames frames;
    GArray *slots;   /* of uint64_t: the addresses of changed bytes of data */
    GArray *patches; /* and of code and relocations */
    size_t first_new_frame;
};

static void list_changes(Mutator *mutator, const Section *section)
{
    uint32_t type = section->header.sh_type;
    if ((type != SHT_PROGBITS && type != SHT_RELA) || g_str_equal(section->name, ".interp"))
        return;
    bool is_patch = type == SHT_RELA || section_is_code(section);
    Span span = section_span(section);
    const uint8_t *old = image_bytes(mutator->original, span.start, span_size(span));
    const uint8_t *new = image_bytes(mutator->rewritten, span.start, span_size(span));
    for (uint64_t address = span.start; address < span.end; address++) {
        if (old[address - span.start] != new[address - span.start])
            g_array_append_val(is_patch ? mutator->patches : mutator->slots, address);
    }
}

Mutator *mutator_new(const ElfImage *original, const ElfImage *rewritten, GRand *random)
{
    Mutator *mutator = g_new(Mutator, 1);
    *mutator = (Mutator){original, rewritten, random};
    mutator->slots = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    mutator->patches = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_assert_true(origin_read(rewritten, &mutator->origin, NULL));
    g_assert_true(frames_read(rewritten, &mutator->frames, NULL));
    while (
        g_array_index(mutator->frames.by_start, FrameRange, mutator->first_new_frame).code.start <
        original->loaded.end)
        mutator->first_new_frame++;
    for (size_t i = 0; i < original->mapped->len; i++)
        list_changes(mutator, original->mapped->pdata[i]);
    return mutator;
}

void mutator_free(Mutator *mutator)
{
    origin_clear(&mutator->origin);
    frames_clear(&mutator->frames);
    g_array_unref(mutator->slots);
    g_array_unref(mutator->patches);
    g_free(mutator);
}

/* The old instruction that runs next, whichever jumps and copies lead there. */
static uint64_t destination(const Mutator *mutator, const ElfImage *image, uint64_t address)
{
    Instruction next;
    for (size_t i = 0; i < MOST_JUMPS && instruction_decode(image, address, &next); i++) {
        if (next.flow != FLOW_JUMP && next.flow != FLOW_NOP)
            break;
        address = next.flow == FLOW_JUMP ? next.target : instruction_end(&next);
    }
    const OriginRun *run = origin_find(&mutator->origin, address);
    return run ? run->original + (address - run->address) : address;
}

/* As a disassembler shows it, with a branch's destination in place of its target. */
static void describe_instruction(const Mutator *mutator, const ElfImage *image, uint64_t address,
                                 GString *out)
{
    Cursor code = image_cursor(image, address);
    ZydisDisassembledInstruction text;
    Instruction branch;
    if (ZYAN_FAILED(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, address, code.data,
                                          cursor_left(&code), &text)) ||
        !instruction_decode(image, address, &branch))
        return;
    if (!instruction_is_direct_branch(&branch)) {
        g_string_append_printf(out, "%s;", text.text);
        return;
    }
    uint64_t taken = destination(mutator, image, branch.target);
    uint64_t next = destination(mutator, image, instruction_end(&branch));
    if (branch.flow != FLOW_CONDITIONAL || taken != next)
        g_string_append_printf(out, "%d %" PRIx64 ";", text.info.mnemonic, taken);
}

static void describe_expression(const Dwarf_Op *operations, size_t count, GString *out)
{
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(out, "%d %" PRIx64 " %" PRIx64 " ", operations[i].atom,
                               operations[i].number, operations[i].number2);
    g_string_append_c(out, ',');
}

/* As elfutils sees them. */
static void describe_rules(Dwarf_CFI *tables, uint64_t address, GString *out)
{
    Dwarf_Frame *frame;
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_cfi_addrframe(tables, address, &frame) != 0)
        return;
    if (dwarf_frame_cfa(frame, &operations, &count) == 0)
        describe_expression(operations, count, out);
    for (int number = 0; number < REGISTERS; number++) {
        if (dwarf_frame_register(frame, number, room, &operations, &count) == 0)
            describe_expression(operations, count, out);
    }
    free(frame);
}

static void describe_call_site(const Mutator *mutator, const ElfImage *image,
                               const ExceptionTable *table, uint64_t address, GString *out)
{
    const CallSite *site = exception_table_site(table, address);
    if (!site)
        return;
    g_string_append_printf(out, "%" PRIx64 " ", destination(mutator, image, site->landing_pad));
    for (uint64_t next = site->action ? table->actions + site->action - 1 : 0; next;) {
        Action action = exception_table_action(image, next);
        uint64_t type = action.filter > 0 ? exception_table_type(image, table, action.filter) : 0;
        g_string_append_printf(out, "%" PRId64 " %" PRIx64 " ", action.filter, type);
        next = action.next;
    }
}

/* What the bytes of this kind mean for each instruction of one part of the new code. */
static char *describe_part(const Mutator *mutator, const ElfImage *image, const FrameRange *part,
                           MutationKind kind)
{
    GString *out = g_string_new(NULL);
    g_autoptr(ElfFile) file =
        kind == MUTATE_UNWIND_RULES ? elf_file_open_bytes(image->content, "", NULL) : NULL;
    Dwarf_CFI *tables = file ? dwarf_getcfi_elf(elf_file_handle(file)) : NULL;
    Fde fde;
    g_auto(ExceptionTable) table = {0};
    bool has_table =
        fde_read(image, part->record, &fde) && exception_table_read(image, &fde, &table);
    Instruction next;
    for (uint64_t address = part->code.start; address < part->code.end; address += next.length) {
        g_assert_true(instruction_decode(mutator->rewritten, address, &next));
        if (kind == MUTATE_CODE)
            describe_instruction(mutator, image, address, out);
        else if (kind == MUTATE_UNWIND_RULES)
            describe_rules(tables, address, out);
        else if (has_table && table.sites && instruction_is_call(&next))
            describe_call_site(mutator, image, &table, instruction_end(&next) - 1, out);
        g_string_append_c(out, '\n');
    }
    dwarf_cfi_end(tables);
    return g_string_free(out, FALSE);
}

static Span bytes_of(const Mutator *mutator, const FrameRange *part, MutationKind kind)
{
    const ElfImage *image = mutator->rewritten;
    if (kind == MUTATE_CODE)
        return part->code;
    if (kind == MUTATE_UNWIND_RULES)
        return (Span){part->record + 8, part->record + 4 + image_s32(image, part->record)};
    Fde fde;
    g_auto(ExceptionTable) table = {0};
    if (!fde_read(image, part->record, &fde) || !exception_table_read(image, &fde, &table) ||
        !table.sites)
        return (Span){0};
    return (Span){fde.exceptions.value, MAX(table.actions + table.actions_size, table.types)};
}

static GBytes *flip_bit(const Mutator *mutator, uint64_t address)
{
    const ElfImage *image = mutator->rewritten;
    uint8_t *bytes = g_memdup2(image->bytes, image->size);
    bytes[image_offset_of(image, address)] ^= 1 << g_rand_int_range(mutator->random, 0, 8);
    return g_bytes_new_take(bytes, image->size);
}

static GBytes *try_part(const Mutator *mutator, MutationKind kind, uint64_t *address)
{
    const GArray *frames = mutator->frames.by_start;
    int index = g_rand_int_range(mutator->random, (int)mutator->first_new_frame, (int)frames->len);
    const FrameRange *part = &g_array_index(frames, FrameRange, index);
    Span bytes = bytes_of(mutator, part, kind);
    if (span_size(bytes) == 0)
        return NULL;
    *address = g_rand_int_range(mutator->random, (int)bytes.start, (int)bytes.end);
    g_autoptr(GBytes) mutant = flip_bit(mutator, *address);
    g_autoptr(ElfImage) image = image_parse(mutant, NULL);
    g_autofree char *before = describe_part(mutator, mutator->rewritten, part, kind);
    g_autofree char *after = describe_part(mutator, image, part, kind);
    return g_str_equal(before, after) ? NULL : g_steal_pointer(&mutant);
}

GBytes *mutator_next(Mutator *mutator, MutationKind kind, uint64_t *address)
{
    if (kind == MUTATE_TABLE || kind == MUTATE_PATCH) {
        const GArray *changes = kind == MUTATE_TABLE ? mutator->slots : mutator->patches;
        if (changes->len == 0)
            return NULL;
        *address = g_array_index(changes, uint64_t,
                                 g_rand_int_range(mutator->random, 0, (int)changes->len));
        return flip_bit(mutator, *address);
    }
    GBytes *mutant = NULL;
    for (size_t i = 0; !mutant && i < MOST_TRIES; i++)
        mutant = try_part(mutator, kind, address);
    return mutant;
}
