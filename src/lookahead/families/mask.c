/* AVX-512's mask registers: their own instructions, and how one chooses the lanes of a result. */
#include "lookahead/translation.h"

enum { MOVE, NOT, AND, AND_NOT, OR, XOR, XOR_NOT, SHIFT_LEFT, SHIFT_RIGHT, JOIN };

static uint64_t calculated(const Op *op, uint64_t left, uint64_t right)
{
    switch (op->variant) {
    case MOVE:
        return right;
    case NOT:
        return ~right;
    case AND:
        return left & right;
    case AND_NOT:
        return ~left & right;
    case OR:
        return left | right;
    case XOR:
        return left ^ right;
    case XOR_NOT:
        return ~(left ^ right);
    case SHIFT_LEFT:
        return op->immediate < 64 ? right << op->immediate : 0;
    case SHIFT_RIGHT:
        return op->immediate < 64 ? right >> op->immediate : 0;
    default:
        return left << 8 * (op->lane / 2) | (right & size_mask(op->lane / 2));
    }
}

/* On the low `lane` bytes. The rest of the target becomes zero. */
static Exit run_calculate(Machine *machine, const Op *op)
{
    Value left = get(machine, op->left);
    Value right = get(machine, op->right);
    uint64_t used = size_mask(op->lane);
    bool known = both_known(left, right, op->variant == JOIN ? op->lane / 2 : op->lane);
    put_whole(machine, op->target,
              value_if(known, calculated(op, left.bits, right.bits & used) & used));
    return next(machine, op);
}

/* KORTEST if `variant` is OR, else KTEST. */
static Exit run_test(Machine *machine, const Op *op)
{
    Value left = get(machine, op->left);
    Value right = get(machine, op->right);
    uint64_t used = size_mask(op->lane);
    uint64_t result = calculated(op, left.bits, right.bits);
    uint64_t against_carry = op->variant == OR ? ~result : ~left.bits & right.bits;
    flags_set(flags_of(machine),
              flag_if(!(result & used), FLAG_ZERO) | flag_if(!(against_carry & used), FLAG_CARRY),
              flag_if(both_known(left, right, op->lane), FLAGS_ALL));
    return next(machine, op);
}

static bool translate_calculation(Translation *translation)
{
    Op op = integer_sources_op(translation);
    /* With one register on both sides, its value does not matter, and need not be known. */
    if (op.left == op.right && (op.variant == XOR || op.variant == XOR_NOT))
        op.left = op.right = REGISTER_ZERO;
    emit_to_integer(translation, 0, op);
    return true;
}

const Rule MASK_RULES[] = {
    FOR_ALL_LANES(KMOV, translate_calculation, run_calculate, MOVE),
    FOR_ALL_LANES(KNOT, translate_calculation, run_calculate, NOT),
    FOR_ALL_LANES(KAND, translate_calculation, run_calculate, AND),
    FOR_ALL_LANES(KANDN, translate_calculation, run_calculate, AND_NOT),
    FOR_ALL_LANES(KOR, translate_calculation, run_calculate, OR),
    FOR_ALL_LANES(KXOR, translate_calculation, run_calculate, XOR),
    FOR_ALL_LANES(KXNOR, translate_calculation, run_calculate, XOR_NOT),
    FOR_ALL_LANES(KSHIFTL, translate_calculation, run_calculate, SHIFT_LEFT),
    FOR_ALL_LANES(KSHIFTR, translate_calculation, run_calculate, SHIFT_RIGHT),
    RULE(KUNPCKBW, translate_calculation, run_calculate, JOIN, 2),
    RULE(KUNPCKWD, translate_calculation, run_calculate, JOIN, 4),
    RULE(KUNPCKDQ, translate_calculation, run_calculate, JOIN, 8),
    FOR_ALL_LANES(KORTEST, translate_comparison, run_test, OR),
    FOR_ALL_LANES(KTEST, translate_comparison, run_test, AND),
    {0},
};
