/* Testing, counting and picking bits: BT and its kin, the scans, BMI1, BMI2 and CRC32. */
#include "lookahead/translation.h"

enum { KEEP, SET, RESET, COMPLEMENT };
enum { FROM_BOTTOM, FROM_TOP };
enum { AND_NOT, ISOLATE_LOWEST, MASK_TO_LOWEST, RESET_LOWEST, ZERO_HIGH };
enum { DEPOSIT, EXTRACT };

static Exit run_bit_test(Machine *machine, const Op *op)
{
    Value value = get(machine, op->left);
    Value number = get_right(machine, op);
    bool known = is_known(value, op->size) && is_known(number, 1);
    uint64_t bit = UINT64_C(1) << (number.bits & (8 * op->size - 1));
    flags_update(flags_of(machine), FLAGS_ALL & ~FLAG_ZERO, flag_if(value.bits & bit, FLAG_CARRY),
                 flag_if(known, FLAG_CARRY));
    if (op->variant == KEEP)
        return next(machine, op);
    uint64_t result = op->variant == SET     ? value.bits | bit
                      : op->variant == RESET ? value.bits & ~bit
                                             : value.bits ^ bit;
    return finish(machine, op, value_if(known, result));
}

static Exit run_scan(Machine *machine, const Op *op)
{
    Value value = get(machine, op->right);
    uint64_t bits = value.bits & size_mask(op->size);
    bool known = is_known(value, op->size);
    flags_set(flags_of(machine), flag_if(!bits, FLAG_ZERO), flag_if(known, FLAG_ZERO));
    if (!known || !bits) {
        /* For zero the target stays, but some makers clear the upper half after four bytes. */
        Value old = get(machine, op->target);
        if (!known)
            old.known = 0;
        else if (op->size == sizeof(uint32_t) && old.bits > UINT32_MAX)
            old.known &= byte_mask(op->size);
        put_whole(machine, op->target, old);
        return next(machine, op);
    }
    int found = op->variant == FROM_BOTTOM ? __builtin_ctzll(bits) : 63 - __builtin_clzll(bits);
    return finish(machine, op, value_if(true, found));
}

static Exit run_count_zeros(Machine *machine, const Op *op)
{
    Value value = get(machine, op->right);
    uint64_t bits = value.bits & size_mask(op->size);
    bool known = is_known(value, op->size);
    int count = 8 * op->size;
    if (bits)
        count = op->variant == FROM_BOTTOM ? __builtin_ctzll(bits)
                                           : __builtin_clzll(bits) - (64 - count);
    flags_set(flags_of(machine), flag_if(!bits, FLAG_CARRY) | flag_if(!count, FLAG_ZERO),
              flag_if(known, FLAG_CARRY | FLAG_ZERO));
    return finish(machine, op, value_if(known, count));
}

static Exit run_count_ones(Machine *machine, const Op *op)
{
    Value value = get(machine, op->right);
    uint64_t bits = value.bits & size_mask(op->size);
    bool known = is_known(value, op->size);
    flags_set(flags_of(machine), flag_if(!bits, FLAG_ZERO), flag_if(known, FLAGS_ALL));
    return finish(machine, op, value_if(known, __builtin_popcountll(bits)));
}

static uint64_t low_bits(uint64_t bits, unsigned count)
{
    return count < 64 ? bits & ((UINT64_C(1) << count) - 1) : bits;
}

static uint64_t manipulated(const Op *op, uint64_t left, uint64_t right, bool *carry)
{
    switch (op->variant) {
    case AND_NOT:
        *carry = false;
        return ~left & right;
    case ISOLATE_LOWEST:
        *carry = right != 0;
        return right & -right;
    case MASK_TO_LOWEST:
        *carry = right == 0;
        return right ^ (right - 1);
    case RESET_LOWEST:
        *carry = right == 0;
        return right & (right - 1);
    default:
        *carry = (uint8_t)right >= 8 * op->size;
        return low_bits(left, (uint8_t)right);
    }
}

static Exit run_manipulate(Machine *machine, const Op *op)
{
    Value left = get(machine, op->left);
    Value right = get(machine, op->right);
    bool known = both_known(left, right, op->size);
    bool carry;
    uint64_t result = manipulated(op, left.bits, right.bits & size_mask(op->size), &carry);
    flags_set(flags_of(machine), flags_of_result(result, op->size) | flag_if(carry, FLAG_CARRY),
              flag_if(known, FLAGS_ALL & ~FLAG_PARITY));
    return finish(machine, op, value_if(known, result));
}

static Exit run_extract_field(Machine *machine, const Op *op)
{
    Value value = get(machine, op->left);
    Value field = get(machine, op->right);
    bool known = both_known(value, field, op->size);
    uint8_t start = field.bits;
    uint8_t length = field.bits >> 8;
    uint64_t result =
        start < 64 ? low_bits((value.bits & size_mask(op->size)) >> start, length) : 0;
    flags_set(flags_of(machine), flag_if(!result, FLAG_ZERO),
              flag_if(known, FLAG_ZERO | FLAG_CARRY | FLAG_OVERFLOW));
    return finish(machine, op, value_if(known, result));
}

static Exit run_by_mask(Machine *machine, const Op *op)
{
    Value value = get(machine, op->left);
    Value mask = get(machine, op->right);
    uint64_t result = 0;
    uint64_t packed = 1;
    for (uint64_t rest = mask.bits & size_mask(op->size); rest; rest &= rest - 1, packed <<= 1) {
        uint64_t spread = rest & -rest;
        if (value.bits & (op->variant == DEPOSIT ? packed : spread))
            result |= op->variant == DEPOSIT ? spread : packed;
    }
    return finish(machine, op, value_if(both_known(value, mask, op->size), result));
}

static Exit run_checksum(Machine *machine, const Op *op)
{
    static const uint32_t CASTAGNOLI = 0x82f63b78;
    Value sum = get(machine, op->left);
    Value data = get(machine, op->right);
    uint64_t bits = (uint32_t)sum.bits ^ (data.bits & size_mask(op->lane));
    for (unsigned i = 0; i < 8U * op->lane; i++)
        bits = bits >> 1 ^ (-(bits & 1) & CASTAGNOLI);
    return finish(machine, op, value_if(is_known(sum, op->size) && is_known(data, op->lane), bits));
}

static Exit run_change_carry(Machine *machine, const Op *op)
{
    FlagBits old = flags_get(flags_of(machine));
    if (op->variant == COMPLEMENT)
        flags_set(flags_of(machine), old.set ^ FLAG_CARRY, old.known);
    else
        flags_update(flags_of(machine), FLAG_CARRY, flag_if(op->variant == SET, FLAG_CARRY),
                     FLAG_CARRY);
    return next(machine, op);
}

static bool translate_bit_test(Translation *translation)
{
    /* In memory, a number in a register may pick a bit outside the operand. */
    if (is_memory(translation, 0) && !is_immediate(translation, 1))
        return false;
    Op op = rule_op(translation);
    op.left = read_integer(translation, 0);
    read_right(translation, 1, &op);
    if (op.variant == KEEP)
        emit(translation, op);
    else
        emit_to_integer(translation, 0, op);
    return true;
}

static bool translate_from_sources(Translation *translation)
{
    emit_to_integer(translation, 0, integer_sources_op(translation));
    return true;
}

static bool translate_checksum(Translation *translation)
{
    Op op = rule_op(translation);
    op.left = read_integer(translation, 0);
    op.right = read_integer(translation, 1);
    op.size = sizeof(uint32_t);
    op.lane = operand_size(translation, 1);
    emit_to_integer(translation, 0, op);
    return true;
}

const Rule BIT_RULES[] = {
    {ZYDIS_MNEMONIC_CRC32, translate_checksum, run_checksum},
    {ZYDIS_MNEMONIC_BT, translate_bit_test, run_bit_test, KEEP},
    {ZYDIS_MNEMONIC_BTS, translate_bit_test, run_bit_test, SET},
    {ZYDIS_MNEMONIC_BTR, translate_bit_test, run_bit_test, RESET},
    {ZYDIS_MNEMONIC_BTC, translate_bit_test, run_bit_test, COMPLEMENT},
    {ZYDIS_MNEMONIC_BSF, translate_from_sources, run_scan, FROM_BOTTOM},
    {ZYDIS_MNEMONIC_BSR, translate_from_sources, run_scan, FROM_TOP},
    {ZYDIS_MNEMONIC_TZCNT, translate_from_sources, run_count_zeros, FROM_BOTTOM},
    {ZYDIS_MNEMONIC_LZCNT, translate_from_sources, run_count_zeros, FROM_TOP},
    {ZYDIS_MNEMONIC_POPCNT, translate_from_sources, run_count_ones},
    {ZYDIS_MNEMONIC_ANDN, translate_from_sources, run_manipulate, AND_NOT},
    {ZYDIS_MNEMONIC_BLSI, translate_from_sources, run_manipulate, ISOLATE_LOWEST},
    {ZYDIS_MNEMONIC_BLSMSK, translate_from_sources, run_manipulate, MASK_TO_LOWEST},
    {ZYDIS_MNEMONIC_BLSR, translate_from_sources, run_manipulate, RESET_LOWEST},
    {ZYDIS_MNEMONIC_BZHI, translate_from_sources, run_manipulate, ZERO_HIGH},
    {ZYDIS_MNEMONIC_BEXTR, translate_from_sources, run_extract_field},
    {ZYDIS_MNEMONIC_PDEP, translate_from_sources, run_by_mask, DEPOSIT},
    {ZYDIS_MNEMONIC_PEXT, translate_from_sources, run_by_mask, EXTRACT},
    {ZYDIS_MNEMONIC_STC, translate_without_operands, run_change_carry, SET},
    {ZYDIS_MNEMONIC_CLC, translate_without_operands, run_change_carry, RESET},
    {ZYDIS_MNEMONIC_CMC, translate_without_operands, run_change_carry, COMPLEMENT},
    {0},
};
