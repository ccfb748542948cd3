/* Integer arithmetic and logic, the atomic forms included. */
#include "lookahead/translation.h"

typedef unsigned __int128 Wide;

enum { UNSIGNED, SIGNED };
enum { ADDS, SUBTRACTS };

static Exit run_add(Machine *machine, const Op *op)
{
    Value left = get(machine, op->left);
    Value right = get_right(machine, op);
    bool known = both_known(left, right, op->size);
    flags_defer(flags_of(machine), FLAGS_ADDITION, left.bits, right.bits, op->size, known);
    return finish(machine, op, value_if(known, left.bits + right.bits));
}

static Exit run_subtract(Machine *machine, const Op *op)
{
    Value left = get(machine, op->left);
    Value right = get_right(machine, op);
    bool known = both_known(left, right, op->size);
    flags_defer(flags_of(machine), FLAGS_SUBTRACTION, left.bits, right.bits, op->size, known);
    return finish(machine, op, value_if(known, left.bits - right.bits));
}

static Exit run_compare(Machine *machine, const Op *op)
{
    Value left = get(machine, op->left);
    Value right = get_right(machine, op);
    flags_defer(flags_of(machine), FLAGS_SUBTRACTION, left.bits, right.bits, op->size,
                both_known(left, right, op->size));
    return next(machine, op);
}

static Exit run_test(Machine *machine, const Op *op)
{
    Value left = get(machine, op->left);
    Value right = get_right(machine, op);
    flags_set_logical(flags_of(machine), left.bits & right.bits, op->size,
                      both_known(left, right, op->size));
    return next(machine, op);
}

static inline Exit finish_logical(Machine *machine, const Op *op, uint64_t bits)
{
    Value result = {bits, get(machine, op->left).known & get(machine, op->right).known};
    flags_set_logical(flags_of(machine), bits, op->size, is_known(result, op->size));
    return finish(machine, op, result);
}

static Exit run_and(Machine *machine, const Op *op)
{
    return finish_logical(machine, op, get(machine, op->left).bits & get_right(machine, op).bits);
}

static Exit run_or(Machine *machine, const Op *op)
{
    return finish_logical(machine, op, get(machine, op->left).bits | get_right(machine, op).bits);
}

static Exit run_xor(Machine *machine, const Op *op)
{
    return finish_logical(machine, op, get(machine, op->left).bits ^ get_right(machine, op).bits);
}

static Exit run_not(Machine *machine, const Op *op)
{
    Value value = get(machine, op->right);
    return finish(machine, op, (Value){~value.bits, value.known});
}

/* Adds or subtracts one, and keeps the carry. */
static Exit run_step(Machine *machine, const Op *op)
{
    Value value = get(machine, op->right);
    uint64_t result = op->variant == ADDS ? value.bits + 1 : value.bits - 1;
    uint64_t lowest = (size_mask(op->size) >> 1) + 1;
    bool overflow = ((op->variant == ADDS ? result : value.bits) & size_mask(op->size)) == lowest;
    bool known = is_known(value, op->size);
    flags_update(flags_of(machine), FLAGS_ALL & ~FLAG_CARRY,
                 flags_of_result(result, op->size) | flag_if(overflow, FLAG_OVERFLOW),
                 flag_if(known, FLAGS_ALL));
    return finish(machine, op, value_if(known, result));
}

static __int128 widen(uint64_t bits, unsigned size, bool is_signed)
{
    return is_signed ? (__int128)sign_extend(bits, size) : (__int128)(bits & size_mask(size));
}

static bool fits(__int128 number, unsigned size, bool is_signed)
{
    return number == widen((uint64_t)number, size, is_signed);
}

static Exit run_with_carry(Machine *machine, const Op *op)
{
    Value left = get(machine, op->left);
    Value right = get_right(machine, op);
    FlagBits before = flags_get(flags_of(machine));
    __int128 exact[2];
    for (int sign = UNSIGNED; sign <= SIGNED; sign++) {
        __int128 change = widen(right.bits, op->size, sign) + (before.set & FLAG_CARRY);
        exact[sign] = widen(left.bits, op->size, sign) + (op->variant == ADDS ? change : -change);
    }
    uint64_t result = (uint64_t)exact[UNSIGNED];
    bool known = both_known(left, right, op->size) && (before.known & FLAG_CARRY);
    flags_set(flags_of(machine),
              flags_of_result(result, op->size) |
                  flag_if(!fits(exact[UNSIGNED], op->size, UNSIGNED), FLAG_CARRY) |
                  flag_if(!fits(exact[SIGNED], op->size, SIGNED), FLAG_OVERFLOW),
              flag_if(known, FLAGS_ALL));
    return finish(machine, op, value_if(known, result));
}

static Wide product_of(Value left, Value right, unsigned size, bool is_signed)
{
    return (Wide)widen(left.bits, size, is_signed) * (Wide)widen(right.bits, size, is_signed);
}

static void set_product_flags(Machine *machine, const Op *op, Wide product, bool known)
{
    unsigned defined = FLAG_CARRY | FLAG_OVERFLOW;
    flags_set(flags_of(machine), flag_if(!fits((__int128)product, op->size, op->variant), defined),
              flag_if(known, defined));
}

static Exit run_multiply(Machine *machine, const Op *op)
{
    Value left = get(machine, op->left);
    Value right = get_right(machine, op);
    bool known = both_known(left, right, op->size);
    Wide product = product_of(left, right, op->size, SIGNED);
    set_product_flags(machine, op, product, known);
    return finish(machine, op, value_if(known, (uint64_t)product));
}

/* Two results go to RAX and RDX, or for bytes to AL and AH. */
static void put_pair(Machine *machine, unsigned size, uint64_t low, uint64_t high, bool known)
{
    if (size == 1) {
        put(machine, RAX, 2, value_if(known, (uint8_t)low | high << 8));
        return;
    }
    put(machine, RAX, size, value_if(known, low));
    put(machine, RDX, size, value_if(known, high));
}

static Exit run_multiply_wide(Machine *machine, const Op *op)
{
    Value left = get(machine, RAX);
    Value right = get(machine, op->right);
    bool known = both_known(left, right, op->size);
    Wide product = product_of(left, right, op->size, op->variant);
    set_product_flags(machine, op, product, known);
    put_pair(machine, op->size, (uint64_t)product, (uint64_t)(product >> 8 * op->size), known);
    return next(machine, op);
}

/* MULX: the low half goes to `left`, and the high half to `target`. */
static Exit run_multiply_flagless(Machine *machine, const Op *op)
{
    Value left = get(machine, RDX);
    Value right = get(machine, op->right);
    bool known = both_known(left, right, op->size);
    Wide product = product_of(left, right, op->size, UNSIGNED);
    put(machine, op->left, op->size, value_if(known, (uint64_t)product));
    return finish(machine, op, value_if(known, (uint64_t)(product >> 8 * op->size)));
}

static Exit run_divide(Machine *machine, const Op *op)
{
    Value low = get(machine, RAX);
    Value high = op->size == 1 ? (Value){low.bits >> 8, low.known >> 1} : get(machine, RDX);
    Value right = get(machine, op->right);
    flags_set(flags_of(machine), 0, 0);
    if (!both_known(low, high, op->size) || !is_known(right, op->size)) {
        put_pair(machine, op->size, 0, 0, false);
        return next(machine, op);
    }

    /* By magnitudes, which cannot overflow. */
    Wide dividend = (Wide)widen(high.bits, op->size, op->variant) << 8 * op->size |
                    (low.bits & size_mask(op->size));
    __int128 divisor = widen(right.bits, op->size, op->variant);
    if (divisor == 0)
        return end_burst(machine, END_FAULT);
    bool negative = op->variant == SIGNED && (__int128)dividend < 0;
    Wide magnitude = (negative ? -dividend : dividend) / (Wide)(divisor < 0 ? -divisor : divisor);
    Wide quotient = negative != (divisor < 0) ? -magnitude : magnitude;
    if (magnitude > UINT64_MAX || !fits((__int128)quotient, op->size, op->variant))
        return end_burst(machine, END_FAULT);
    put_pair(machine, op->size, (uint64_t)quotient, (uint64_t)(dividend - quotient * divisor),
             true);
    return next(machine, op);
}

/* After the comparison, `target` gets what memory is to hold, and `left` what RAX is to hold. */
static Exit run_compare_exchange(Machine *machine, const Op *op)
{
    Value expected = get(machine, RAX);
    Value found = get(machine, op->left);
    bool known = both_known(expected, found, op->size);
    flags_defer(flags_of(machine), FLAGS_SUBTRACTION, expected.bits, found.bits, op->size, known);
    if (!known)
        return end_burst(machine, END_UNKNOWN_CONDITION);
    bool equal = ((expected.bits ^ found.bits) & size_mask(op->size)) == 0;
    put_whole(machine, op->target, equal ? get(machine, op->right) : found);
    put_whole(machine, op->left, expected);
    if (!equal)
        put(machine, op->left, op->size, found);
    return next(machine, op);
}

static Op binary_op(Translation *translation)
{
    Op op = rule_op(translation);
    op.size = operand_size(translation, 0);
    op.left = read_integer(translation, 0);
    read_right(translation, 1, &op);
    return op;
}

static bool translate_binary(Translation *translation)
{
    emit_to_integer(translation, 0, binary_op(translation));
    return true;
}

/* With one register on both sides, its value does not matter, and need not be known. */
static bool translate_cancelling(Translation *translation)
{
    Op op = binary_op(translation);
    if (same_register(translation, 0, 1))
        op.left = op.right = REGISTER_ZERO;
    emit_to_integer(translation, 0, op);
    return true;
}

bool translate_comparison(Translation *translation)
{
    emit(translation, binary_op(translation));
    return true;
}

static Op unary_op(Translation *translation)
{
    Op op = rule_op(translation);
    op.size = operand_size(translation, 0);
    op.right = read_integer(translation, 0);
    return op;
}

static bool translate_unary(Translation *translation)
{
    emit_to_integer(translation, 0, unary_op(translation));
    return true;
}

static bool translate_on_accumulator(Translation *translation)
{
    emit(translation, unary_op(translation));
    return true;
}

static bool translate_signed_multiply(Translation *translation)
{
    unsigned count = operand_count(translation);
    if (count == 1)
        return translate_on_accumulator(translation);
    Op op = rule_op(translation);
    op.run = run_multiply;
    op.left = read_integer(translation, count - 2);
    read_right(translation, count - 1, &op);
    emit_to_integer(translation, 0, op);
    return true;
}

static bool translate_multiply_flagless(Translation *translation)
{
    Op op = rule_op(translation);
    op.left = read_integer(translation, 1);
    op.right = read_integer(translation, 2);
    emit_to_integer(translation, 0, op);
    return true;
}

static bool translate_exchange_add(Translation *translation)
{
    if (!is_memory(translation, 0))
        return false;
    Op op = binary_op(translation);
    emit_to_integer(translation, 0, op);
    write_integer(translation, 1, op.left);
    return true;
}

static bool translate_compare_exchange(Translation *translation)
{
    if (!is_memory(translation, 0))
        return false;
    Op op = binary_op(translation);
    emit_to_integer(translation, 0, op);
    emit(translation, (Op){run_move, .target = RAX, .right = op.left, .size = sizeof(uint64_t)});
    return true;
}

const Rule ARITHMETIC_RULES[] = {
    {ZYDIS_MNEMONIC_ADD, translate_binary, run_add},
    {ZYDIS_MNEMONIC_SUB, translate_cancelling, run_subtract},
    {ZYDIS_MNEMONIC_ADC, translate_binary, run_with_carry, ADDS},
    {ZYDIS_MNEMONIC_SBB, translate_cancelling, run_with_carry, SUBTRACTS},
    {ZYDIS_MNEMONIC_AND, translate_binary, run_and},
    {ZYDIS_MNEMONIC_OR, translate_binary, run_or},
    {ZYDIS_MNEMONIC_XOR, translate_cancelling, run_xor},
    {ZYDIS_MNEMONIC_CMP, translate_comparison, run_compare},
    {ZYDIS_MNEMONIC_TEST, translate_comparison, run_test},
    {ZYDIS_MNEMONIC_NOT, translate_unary, run_not},
    {ZYDIS_MNEMONIC_NEG, translate_unary, run_subtract},
    {ZYDIS_MNEMONIC_INC, translate_unary, run_step, ADDS},
    {ZYDIS_MNEMONIC_DEC, translate_unary, run_step, SUBTRACTS},
    {ZYDIS_MNEMONIC_MUL, translate_on_accumulator, run_multiply_wide, UNSIGNED},
    {ZYDIS_MNEMONIC_IMUL, translate_signed_multiply, run_multiply_wide, SIGNED},
    {ZYDIS_MNEMONIC_MULX, translate_multiply_flagless, run_multiply_flagless},
    {ZYDIS_MNEMONIC_DIV, translate_on_accumulator, run_divide, UNSIGNED},
    {ZYDIS_MNEMONIC_IDIV, translate_on_accumulator, run_divide, SIGNED},
    {ZYDIS_MNEMONIC_XADD, translate_exchange_add, run_add},
    {ZYDIS_MNEMONIC_CMPXCHG, translate_compare_exchange, run_compare_exchange},
    {0},
};
