#include "rewrite/check/tables.h"

#include "rewrite/check/decode.h"

/* How far before a jump its slot may be loaded. */
enum { LONGEST_TRACE = 128 };

typedef struct {
    Checker *checker;
    Span code;
    GArray *instructions;                           /* of Decoded */
    bool holds_table[ZYDIS_REGISTER_MAX_VALUE + 1]; /* at some jump through a table of distances */
    IdTable seen;
} Dispatcher;

static const Decoded *instruction_at(const Dispatcher *function, size_t index)
{
    return &g_array_index(function->instructions, Decoded, index);
}

/* What a register is known to hold, since the last jump. */
typedef struct {
    enum { HOLDS_OTHER, HOLDS_SLOT, HOLDS_TARGET } what;
    ZydisRegister table; /* the slot was loaded from there, and the target is relative to it */
} Holding;

static Holding sum_of(const Holding *registers, ZydisRegister left, ZydisRegister right)
{
    if (registers[left].what == HOLDS_SLOT && registers[left].table == right)
        return (Holding){HOLDS_TARGET, right};
    if (registers[right].what == HOLDS_SLOT && registers[right].table == left)
        return (Holding){HOLDS_TARGET, left};
    return (Holding){HOLDS_OTHER};
}

static Holding result_of(const Holding *registers, ZydisMnemonic mnemonic,
                         const ZydisDecodedOperand *operands)
{
    const ZydisDecodedOperand *source = &operands[1];
    if (source->type == ZYDIS_OPERAND_TYPE_REGISTER && mnemonic == ZYDIS_MNEMONIC_ADD)
        return sum_of(registers, operands[0].reg.value, source->reg.value);
    if (source->type != ZYDIS_OPERAND_TYPE_MEMORY || source->mem.disp.value != 0)
        return (Holding){HOLDS_OTHER};
    if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.scale == 1)
        return sum_of(registers, source->mem.base, source->mem.index);
    bool is_slot = mnemonic == ZYDIS_MNEMONIC_MOVSXD && source->mem.scale == sizeof(int32_t);
    return (Holding){is_slot ? HOLDS_SLOT : HOLDS_OTHER, source->mem.base};
}

/* Runs the straight code before the jump, to see whether it adds a 32-bit slot to its table. */
static void trace_target(Dispatcher *function, size_t jump)
{
    size_t first = jump;
    while (first > 0 && jump - first < LONGEST_TRACE &&
           instruction_at(function, first - 1)->kind != KIND_JUMP &&
           instruction_at(function, first - 1)->kind != KIND_INDIRECT_JUMP)
        first--;
    Holding registers[ZYDIS_REGISTER_MAX_VALUE + 1] = {0};
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    for (size_t i = first; i < jump; i++) {
        decode_operands(instruction_at(function, i), operands);
        if (operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        ZydisRegister whole =
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operands[0].reg.value);
        registers[whole] =
            whole == operands[0].reg.value
                ? result_of(registers, instruction_at(function, i)->mnemonic, operands)
                : (Holding){HOLDS_OTHER};
    }
    decode_operands(instruction_at(function, jump), operands);
    if (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        registers[operands[0].reg.value].what == HOLDS_TARGET)
        function->holds_table[registers[operands[0].reg.value].table] = true;
}

/* A table goes on for as long as its slots lead to code, and within the function to instructions.
 */
static bool may_be_target(const Dispatcher *function, uint64_t target)
{
    if (span_holds(function->code, target))
        return decoded_over(function->instructions, target)->span.start == target;
    return span_holds(function->checker->old.image->code, target);
}

static void explain_slot(Dispatcher *function, Span slot, uint64_t old, uint64_t new)
{
    Checker *checker = function->checker;
    checker_explain(checker, slot, PATCH_TABLE_SLOT);
    checker_add_edge(checker, old, new, old, CHECK_TABLE_SLOT);
}

static bool is_first_visit(Dispatcher *function, uint64_t address, uint32_t slot_size)
{
    uint32_t number = function->seen.count;
    return id_table_intern(&function->seen, address, slot_size, number) == number;
}

static void explain_distances(Dispatcher *function, uint64_t table)
{
    Checker *checker = function->checker;
    Cursor before = image_cursor(checker->old.image, table);
    Cursor after = image_cursor(checker->new.image, table);
    for (uint64_t slot = table, covered = table + 1;; slot += 4) {
        uint64_t old = table + (int32_t)cursor_u32(&before);
        uint64_t new = table + (int32_t)cursor_u32(&after);
        bool is_other_table = slot > table && address_set_has(&checker->lea_targets, slot);
        if (before.failed || is_other_table || !may_be_target(function, old))
            return;
        if (old == new || !span_holds(function->code, old))
            continue;
        explain_slot(function, (Span){slot, slot + 4}, old, new);
        /* If anything else refers to these bytes, the table has ended before this slot. */
        for (; covered < slot + 4; covered++) {
            address_set_add(&checker->lost, covered);
            id_table_intern(&checker->table_owners, covered / 4, 0, function->code.start);
        }
    }
}

static void explain_pointers(Dispatcher *function, uint64_t table)
{
    Checker *checker = function->checker;
    const Section *section = image_section_at(checker->old.image, table);
    for (uint64_t slot = table; section && !section_is_code(section) && slot % 8 == 0 &&
                                slot + 8 <= section_span(section).end;
         slot += 8) {
        uint64_t old = image_u64(checker->old.image, slot);
        uint64_t new = image_u64(checker->new.image, slot);
        bool is_hole = old == 0 && slot > table;
        if ((!is_hole && !may_be_target(function, old)) || !is_first_visit(function, slot, 8))
            return;
        if (old != new &&span_holds(function->code, old) && old != function->code.start)
            explain_slot(function, (Span){slot, slot + 8}, old, new);
    }
}

static bool loads_table(const Dispatcher *function, const Decoded *decoded)
{
    if (decoded->mnemonic != ZYDIS_MNEMONIC_LEA || span_size(decoded->distance) == 0)
        return false;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    decode_operands(decoded, operands);
    return function->holds_table[operands[0].reg.value];
}

static void explain_tables(Dispatcher *function)
{
    const ElfImage *image = function->checker->old.image;
    for (size_t i = 0; i < function->instructions->len; i++) {
        if (instruction_at(function, i)->kind == KIND_INDIRECT_JUMP)
            trace_target(function, i);
    }
    for (size_t i = 0; i < function->instructions->len; i++) {
        const Decoded *decoded = instruction_at(function, i);
        if (loads_table(function, decoded) && is_first_visit(function, decoded->target, 4))
            explain_distances(function, decoded->target);
        /* With relocations, pointers are checked as addresses. */
        if (image_is_position_independent(image))
            continue;
        if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA)
            explain_pointers(function, decoded->target);
        for (size_t k = 0; k < G_N_ELEMENTS(decoded->constants); k++) {
            if (span_size(decoded->constants[k]) > 0)
                explain_pointers(function, (uint32_t)image_s32(image, decoded->constants[k].start));
        }
    }
}

static void check_function(Checker *checker, Span code)
{
    g_autoptr(GArray) instructions = decode_whole(checker->old.image, code);
    if (!instructions)
        return;
    Dispatcher function = {checker, code, instructions};
    explain_tables(&function);
    id_table_clear(&function.seen);
}

void check_tables(Checker *checker)
{
    const GArray *frames = checker->old.frames.by_start;
    for (size_t i = 0; i < frames->len; i++) {
        Span code = g_array_index(frames, FrameRange, i).code;
        if (address_set_has(&checker->dispatchers, code.start))
            check_function(checker, code);
    }
}
