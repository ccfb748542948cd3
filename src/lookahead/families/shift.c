/* Shifts and rotations. */
#include "lookahead/translation.h"

enum { LEFT, RIGHT, RIGHT_SIGNED, ROTATE_LEFT, ROTATE_RIGHT };

static unsigned count_of(Value count, unsigned size)
{
    return count.bits & (size == sizeof(uint64_t) ? 63 : 31);
}

static bool top_bit(uint64_t bits, unsigned size)
{
    return bits >> (8 * size - 1) & 1;
}

static uint64_t shifted(unsigned variant, uint64_t bits, unsigned count, unsigned size)
{
    unsigned width = 8 * size;
    bits &= size_mask(size);
    if (variant == LEFT)
        return bits << count;
    if (variant == RIGHT)
        return bits >> count;
    if (variant == RIGHT_SIGNED)
        return sign_extend(bits, size) >> count;
    unsigned up = (variant == ROTATE_LEFT ? count : -count) & (width - 1);
    return up ? bits << up | bits >> (width - up) : bits;
}

static Value shift_result(const Machine *machine, const Op *op)
{
    Value value = get(machine, op->left);
    Value count = get_right(machine, op);
    return value_if(is_known(value, op->size) && is_known(count, 1),
                    shifted(op->variant, value.bits, count_of(count, op->size), op->size));
}

static Exit run_shift_flagless(Machine *machine, const Op *op)
{
    return finish(machine, op, shift_result(machine, op));
}

/* Overflow is defined only for a count of one, as a change of sign. */
static FlagBits with_overflow(FlagBits flags, const Op *op, uint64_t before, uint64_t after,
                              unsigned count)
{
    flags.set |= flag_if(top_bit(before ^ after, op->size), FLAG_OVERFLOW);
    flags.known |= flag_if(count == 1, FLAG_OVERFLOW);
    return flags;
}

static Exit run_shift(Machine *machine, const Op *op)
{
    Value result = shift_result(machine, op);
    uint64_t before = get(machine, op->left).bits;
    unsigned count = count_of(get_right(machine, op), op->size);
    if (!result.known) {
        flags_set(flags_of(machine), 0, 0);
    } else if (count) {
        uint64_t one_short = shifted(op->variant, before, count - 1, op->size);
        bool carry = op->variant == LEFT ? top_bit(one_short, op->size) : one_short & 1;
        FlagBits flags = {flags_of_result(result.bits, op->size) | flag_if(carry, FLAG_CARRY),
                          FLAGS_OF_RESULT | flag_if(count < 8U * op->size, FLAG_CARRY)};
        flags = with_overflow(flags, op, before, result.bits, count);
        flags_set(flags_of(machine), flags.set, flags.known);
    }
    return finish(machine, op, result);
}

static Exit run_rotate(Machine *machine, const Op *op)
{
    Value result = shift_result(machine, op);
    unsigned count = count_of(get_right(machine, op), op->size);
    if (count || !result.known) {
        bool carry = op->variant == ROTATE_LEFT ? result.bits & 1 : top_bit(result.bits, op->size);
        FlagBits flags = {flag_if(carry, FLAG_CARRY), FLAG_CARRY};
        flags = with_overflow(flags, op, get(machine, op->left).bits, result.bits, count);
        flags_update(flags_of(machine), FLAG_CARRY | FLAG_OVERFLOW, flags.set,
                     flag_if(result.known, flags.known));
    }
    return finish(machine, op, result);
}

/* SHLD and SHRD, which fill up from the register in `lane`. */
static Exit run_shift_double(Machine *machine, const Op *op)
{
    Value value = get(machine, op->left);
    Value fill = get(machine, op->lane);
    unsigned count = count_of(get_right(machine, op), op->size);
    bool known = both_known(value, fill, op->size) && is_known(get_right(machine, op), 1);
    uint64_t result = shifted(op->variant, value.bits, count, op->size);
    if (count)
        result |=
            shifted(op->variant == LEFT ? RIGHT : LEFT, fill.bits, 8 * op->size - count, op->size);
    if (count || !known)
        flags_set(flags_of(machine), flags_of_result(result, op->size),
                  flag_if(known, FLAGS_OF_RESULT));
    return finish(machine, op, value_if(known, result));
}

static bool translate_shift(Translation *translation)
{
    unsigned count_operand = operand_count(translation) - 1;
    Op op = rule_op(translation);
    op.size = operand_size(translation, 0);
    op.left = read_integer(translation, count_operand - 1);
    read_right(translation, count_operand, &op);
    emit_to_integer(translation, 0, op);
    return true;
}

static bool translate_shift_double(Translation *translation)
{
    Op op = rule_op(translation);
    op.left = read_integer(translation, 0);
    op.lane = read_integer(translation, 1);
    read_right(translation, 2, &op);
    emit_to_integer(translation, 0, op);
    return op.size >= sizeof(uint32_t);
}

const Rule SHIFT_RULES[] = {
    {ZYDIS_MNEMONIC_SHL, translate_shift, run_shift, LEFT},
    {ZYDIS_MNEMONIC_SHR, translate_shift, run_shift, RIGHT},
    {ZYDIS_MNEMONIC_SAR, translate_shift, run_shift, RIGHT_SIGNED},
    {ZYDIS_MNEMONIC_ROL, translate_shift, run_rotate, ROTATE_LEFT},
    {ZYDIS_MNEMONIC_ROR, translate_shift, run_rotate, ROTATE_RIGHT},
    {ZYDIS_MNEMONIC_SHLX, translate_shift, run_shift_flagless, LEFT},
    {ZYDIS_MNEMONIC_SHRX, translate_shift, run_shift_flagless, RIGHT},
    {ZYDIS_MNEMONIC_SARX, translate_shift, run_shift_flagless, RIGHT_SIGNED},
    {ZYDIS_MNEMONIC_RORX, translate_shift, run_shift_flagless, ROTATE_RIGHT},
    {ZYDIS_MNEMONIC_SHLD, translate_shift_double, run_shift_double, LEFT},
    {ZYDIS_MNEMONIC_SHRD, translate_shift_double, run_shift_double, RIGHT},
    {0},
};
