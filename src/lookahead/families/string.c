/* MOVS, STOS, LODS, CMPS and SCAS, alone and repeated. */
#include "lookahead/translation.h"

/* A longer run would hold the thread up, and show no branch for it. */
enum { MAX_STRING_BYTES = 64 * 1024, WORD = sizeof(uint64_t) };

enum { COPY, FILL, FETCH, COMPARE, SCAN };
enum { ONCE, WHILE_EQUAL, WHILE_DIFFERENT };

static void advance(Machine *machine, unsigned pointer, uint64_t bytes)
{
    Value address = get(machine, pointer);
    address.bits += machine->registers.strings_go_down ? -bytes : bytes;
    put_whole(machine, pointer, value_if(is_known(address, WORD), address.bits));
}

static bool take(Machine *machine, unsigned pointer, unsigned size, Value *value)
{
    bool loaded = load_value(machine, get(machine, pointer), size, value);
    advance(machine, pointer, size);
    return loaded;
}

static bool do_element(Machine *machine, unsigned variant, unsigned size)
{
    Value value = get(machine, RAX);
    if (variant != FILL && variant != SCAN && !take(machine, RSI, size, &value))
        return false;
    if (variant == FETCH) {
        put(machine, RAX, size, value);
        return true;
    }
    if (variant == COPY || variant == FILL) {
        bool stored = store_value(machine, get(machine, RDI), size, value);
        advance(machine, RDI, size);
        return stored;
    }
    Value other;
    if (!take(machine, RDI, size, &other))
        return false;
    flags_defer(flags_of(machine), FLAGS_SUBTRACTION, value.bits, other.bits, size,
                both_known(value, other, size));
    return true;
}

/* Copies or fills up to the end of a page at once, where that is the same. Returns the elements. */
static uint64_t do_many(Machine *machine, const Op *op, uint64_t count)
{
    Value to = get(machine, RDI);
    Value from = get(machine, op->variant == COPY ? RSI : RDI);
    if (op->variant > FILL || machine->registers.strings_go_down || !both_known(to, from, WORD))
        return 0;
    count = MIN(count, (PAGE_BYTES - MAX(to.bits % PAGE_BYTES, from.bits % PAGE_BYTES)) / op->size);
    size_t bytes = count * op->size;
    uint8_t *target = memory_plain_bytes(&machine->memory, to.bits, bytes);
    const uint8_t *source = memory_plain_bytes(&machine->memory, from.bits, bytes);
    if (!target || !source)
        return 0;

    if (op->variant == COPY) {
        if (to.bits - from.bits < bytes)
            return 0;
        memmove(target, source, bytes);
        advance(machine, RSI, bytes);
    } else {
        Value value = get(machine, RAX);
        if (!is_known(value, op->size))
            return 0;
        for (size_t i = 0; i < bytes; i++)
            target[i] = value.bits >> 8 * (i & (op->size - 1));
    }
    advance(machine, RDI, bytes);
    return count;
}

static Exit run_once(Machine *machine, const Op *op)
{
    return do_element(machine, op->variant, op->size) ? next(machine, op) : EXIT_END;
}

static Exit run_repeated(Machine *machine, const Op *op)
{
    Value count = get(machine, RCX);
    if (!is_known(count, WORD))
        return end_burst(machine, END_UNKNOWN_CONDITION);
    for (uint64_t done = 0; count.bits;) {
        if (done * op->size > MAX_STRING_BYTES)
            return end_burst(machine, END_TOO_MUCH_MEMORY);
        uint64_t elements = do_many(machine, op, count.bits);
        if (!elements && !do_element(machine, op->variant, op->size))
            return EXIT_END;
        count.bits -= MAX(elements, 1);
        done += MAX(elements, 1);
        if (op->variant < COMPARE)
            continue;
        Answer equal = flags_test(flags_of(machine), 2 * IF_EQUAL);
        if (equal == ANSWER_UNKNOWN)
            return end_burst(machine, END_UNKNOWN_CONDITION);
        if ((equal == ANSWER_YES) != (op->immediate == WHILE_EQUAL))
            break;
    }
    put_whole(machine, RCX, count);
    return next(machine, op);
}

static Exit run_set_direction(Machine *machine, const Op *op)
{
    machine->registers.strings_go_down = op->variant;
    return next(machine, op);
}

static bool translate_string(Translation *translation)
{
    const ZydisDecodedInstruction *instruction = &translation->instruction;
    ZydisInstructionAttributes attributes = instruction->attributes;
    if (instruction->meta.category != ZYDIS_CATEGORY_STRINGOP || instruction->address_width != 64 ||
        (attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS)))
        return false;
    Op op = rule_op(translation);
    op.size = op.lane;
    op.immediate = attributes & ZYDIS_ATTRIB_HAS_REPNE                           ? WHILE_DIFFERENT
                   : attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE) ? WHILE_EQUAL
                                                                                 : ONCE;
    op.run = op.immediate == ONCE ? run_once : run_repeated;
    emit(translation, op);
    return true;
}

/* The string instruction shares its name with the move of a double. */
static bool translate_movsd(Translation *translation)
{
    if (operand_count(translation) == 0)
        return translate_string(translation);
    return translate_scalar_move(translation);
}

const Rule STRING_RULES[] = {
    {ZYDIS_MNEMONIC_MOVSB, translate_string, NULL, COPY, 1},
    {ZYDIS_MNEMONIC_MOVSW, translate_string, NULL, COPY, 2},
    {ZYDIS_MNEMONIC_MOVSD, translate_movsd, NULL, COPY, 4},
    {ZYDIS_MNEMONIC_MOVSQ, translate_string, NULL, COPY, 8},
    {ZYDIS_MNEMONIC_STOSB, translate_string, NULL, FILL, 1},
    {ZYDIS_MNEMONIC_STOSW, translate_string, NULL, FILL, 2},
    {ZYDIS_MNEMONIC_STOSD, translate_string, NULL, FILL, 4},
    {ZYDIS_MNEMONIC_STOSQ, translate_string, NULL, FILL, 8},
    {ZYDIS_MNEMONIC_LODSB, translate_string, NULL, FETCH, 1},
    {ZYDIS_MNEMONIC_LODSW, translate_string, NULL, FETCH, 2},
    {ZYDIS_MNEMONIC_LODSD, translate_string, NULL, FETCH, 4},
    {ZYDIS_MNEMONIC_LODSQ, translate_string, NULL, FETCH, 8},
    {ZYDIS_MNEMONIC_CMPSB, translate_string, NULL, COMPARE, 1},
    {ZYDIS_MNEMONIC_CMPSW, translate_string, NULL, COMPARE, 2},
    {ZYDIS_MNEMONIC_CMPSQ, translate_string, NULL, COMPARE, 8},
    {ZYDIS_MNEMONIC_SCASB, translate_string, NULL, SCAN, 1},
    {ZYDIS_MNEMONIC_SCASW, translate_string, NULL, SCAN, 2},
    {ZYDIS_MNEMONIC_SCASD, translate_string, NULL, SCAN, 4},
    {ZYDIS_MNEMONIC_SCASQ, translate_string, NULL, SCAN, 8},
    {ZYDIS_MNEMONIC_CLD, translate_without_operands, run_set_direction, false},
    {ZYDIS_MNEMONIC_STD, translate_without_operands, run_set_direction, true},
    {0},
};
