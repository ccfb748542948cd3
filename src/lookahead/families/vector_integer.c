/* Logic, comparisons and integer arithmetic on vectors, and the ways to branch on them. */
#include "lookahead/translation.h"

enum {
    AND,
    AND_NOT,
    OR,
    XOR,
    ADD,
    SUBTRACT,
    EQUAL,
    GREATER,
    COMPARE_SIGNED,
    COMPARE_UNSIGNED,
    ANY_BIT_SHARED,
    NO_BIT_SHARED,
    MIN_UNSIGNED,
    MAX_UNSIGNED,
    MIN_SIGNED,
    MAX_SIGNED,
    MULTIPLY,
    MULTIPLY_LOW_HALVES,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    SHIFT_RIGHT_SIGNED,
};

/* As AVX-512's comparisons encode it. */
static inline bool predicate_holds(unsigned predicate, bool equal, bool greater)
{
    enum { IS_EQUAL, IS_LESS, IS_NOT_GREATER, NEGATED = 4 };
    unsigned holds =
        equal << IS_EQUAL | (!equal && !greater) << IS_LESS | !greater << IS_NOT_GREATER;
    return (holds >> predicate % NEGATED & 1) != !!(predicate & NEGATED);
}

static inline uint64_t combined(unsigned variant, uint64_t left, uint64_t right, unsigned size,
                                unsigned immediate)
{
    bool greater = sign_extend(left, size) > sign_extend(right, size);
    switch (variant) {
    case AND:
        return left & right;
    case AND_NOT:
        return ~left & right;
    case OR:
        return left | right;
    case XOR:
        return left ^ right;
    case ADD:
        return left + right;
    case SUBTRACT:
        return left - right;
    case EQUAL:
        return -(uint64_t)(left == right);
    case GREATER:
        return -(uint64_t)greater;
    case COMPARE_SIGNED:
        return -(uint64_t)predicate_holds(immediate, left == right, greater);
    case COMPARE_UNSIGNED:
        return -(uint64_t)predicate_holds(immediate, left == right, left > right);
    case ANY_BIT_SHARED:
        return -(uint64_t)((left & right) != 0);
    case NO_BIT_SHARED:
        return -(uint64_t)((left & right) == 0);
    case MIN_UNSIGNED:
        return MIN(left, right);
    case MAX_UNSIGNED:
        return MAX(left, right);
    case MIN_SIGNED:
        return greater ? right : left;
    case MAX_SIGNED:
        return greater ? left : right;
    case MULTIPLY:
        return left * right;
    case MULTIPLY_LOW_HALVES:
        return (uint64_t)(uint32_t)left * (uint32_t)right;
    case SHIFT_LEFT:
        return immediate < 64 ? right << immediate : 0;
    case SHIFT_RIGHT:
        return immediate < 64 ? right >> immediate : 0;
    default:
        return sign_extend(right, size) >> MIN(immediate, 63);
    }
}

/* Inlined with a constant `lane`, and for the commonest also a constant `variant`. */
static inline __attribute__((always_inline)) Exit combine(Machine *machine, const Op *op,
                                                          unsigned variant, unsigned lane)
{
    const Vector *left = get_vector(machine, op->left);
    const Vector *right = get_vector(machine, op->right);
    Vector result = {.known = left->known & right->known};
    for (unsigned at = 0; at < op->size; at += lane) {
        uint64_t bits = combined(variant, get_lane(left, at, lane).bits,
                                 get_lane(right, at, lane).bits, lane, op->immediate);
        memcpy(result.bytes + at, &bits, lane);
        uint64_t mask = byte_mask(lane) << at;
        if (lane > 1 && variant > XOR && (result.known & mask) != mask)
            result.known &= ~mask;
    }
    put_vector(machine, op, &result);
    return next(machine, op);
}

static Exit run_lanes(Machine *machine, const Op *op)
{
    switch (op->lane) {
    case 1:
        return combine(machine, op, op->variant, 1);
    case 2:
        return combine(machine, op, op->variant, 2);
    case 4:
        return combine(machine, op, op->variant, 4);
    default:
        return combine(machine, op, op->variant, 8);
    }
}

static Exit run_equal_bytes(Machine *machine, const Op *op)
{
    return combine(machine, op, EQUAL, 1);
}

/* The immediate is a truth table, whose index has a bit of `variant`, `left` and `right`. */
static Exit run_ternary_logic(Machine *machine, const Op *op)
{
    const Vector *first = get_vector(machine, op->variant);
    const Vector *second = get_vector(machine, op->left);
    const Vector *third = get_vector(machine, op->right);
    Vector result = {.known = first->known & second->known & third->known};
    for (unsigned row = 0; row < 8; row++) {
        if (!(op->immediate >> row & 1))
            continue;
        for (unsigned i = 0; i < ZMM_BYTES; i++)
            result.bytes[i] |= (row & 4 ? first->bytes[i] : ~first->bytes[i]) &
                               (row & 2 ? second->bytes[i] : ~second->bytes[i]) &
                               (row & 1 ? third->bytes[i] : ~third->bytes[i]);
    }
    /* Compilers fill a register with ones in this way. */
    if (op->immediate == UINT8_MAX)
        result.known = UINT64_MAX;
    put_vector(machine, op, &result);
    return next(machine, op);
}

static Exit run_test(Machine *machine, const Op *op)
{
    const Vector *left = get_vector(machine, op->left);
    const Vector *right = get_vector(machine, op->right);
    uint8_t shared = 0;
    uint8_t only_right = 0;
    for (unsigned i = 0; i < op->size; i++) {
        shared |= left->bytes[i] & right->bytes[i];
        only_right |= ~left->bytes[i] & right->bytes[i];
    }
    bool known = (~(left->known & right->known) & byte_mask(op->size)) == 0;
    flags_set(flags_of(machine), flag_if(!shared, FLAG_ZERO) | flag_if(!only_right, FLAG_CARRY),
              flag_if(known, FLAGS_ALL));
    return next(machine, op);
}

/* With one register on both sides, its value does not matter, and need not be known. */
static bool translate_cancelling(Translation *translation)
{
    Op op = vector_binary_op(translation);
    if (op.left == op.right)
        op.left = op.right = VECTOR_ZERO;
    emit_to_vector(translation, op);
    return true;
}

static bool translate_shift(Translation *translation)
{
    if (!is_immediate(translation, operand_count(translation) - 1))
        return false;
    Op op = vector_binary_op(translation);
    op.left = VECTOR_ZERO;
    emit_to_vector(translation, op);
    return true;
}

static bool translate_ternary_logic(Translation *translation)
{
    Op op = vector_binary_op(translation);
    op.variant = read_vector(translation, 0);
    emit_to_vector(translation, op);
    return true;
}

static bool translate_sign_mask(Translation *translation)
{
    Op op = rule_op(translation);
    op.right = read_vector(translation, 1);
    op.immediate = operand_size(translation, 1);
    op.size = sizeof(uint32_t);
    emit_to_integer(translation, 0, op);
    return true;
}

static bool translate_test(Translation *translation)
{
    Op op = vector_binary_op(translation);
    op.size = operand_size(translation, 0);
    emit(translation, op);
    return true;
}

const Rule VECTOR_INTEGER_RULES[] = {
    SSE_AND_AVX(PAND, translate_vector, run_lanes, AND, 8),
    SSE_AND_AVX(ANDPS, translate_vector, run_lanes, AND, 8),
    SSE_AND_AVX(ANDPD, translate_vector, run_lanes, AND, 8),
    SSE_AND_AVX(PANDN, translate_cancelling, run_lanes, AND_NOT, 8),
    SSE_AND_AVX(ANDNPS, translate_cancelling, run_lanes, AND_NOT, 8),
    SSE_AND_AVX(ANDNPD, translate_cancelling, run_lanes, AND_NOT, 8),
    SSE_AND_AVX(POR, translate_vector, run_lanes, OR, 8),
    SSE_AND_AVX(ORPS, translate_vector, run_lanes, OR, 8),
    SSE_AND_AVX(ORPD, translate_vector, run_lanes, OR, 8),
    SSE_AND_AVX(PXOR, translate_cancelling, run_lanes, XOR, 8),
    SSE_AND_AVX(XORPS, translate_cancelling, run_lanes, XOR, 8),
    SSE_AND_AVX(XORPD, translate_cancelling, run_lanes, XOR, 8),
    FOR_WIDE_LANES(VPAND, translate_vector, run_lanes, AND),
    FOR_WIDE_LANES(VPANDN, translate_cancelling, run_lanes, AND_NOT),
    FOR_WIDE_LANES(VPOR, translate_vector, run_lanes, OR),
    FOR_WIDE_LANES(VPXOR, translate_cancelling, run_lanes, XOR),
    FOR_WIDE_LANES(VPTERNLOG, translate_ternary_logic, run_ternary_logic, 0),
    SSE_AND_AVX(PADDB, translate_vector, run_lanes, ADD, 1),
    SSE_AND_AVX(PADDW, translate_vector, run_lanes, ADD, 2),
    SSE_AND_AVX(PADDD, translate_vector, run_lanes, ADD, 4),
    SSE_AND_AVX(PADDQ, translate_vector, run_lanes, ADD, 8),
    SSE_AND_AVX(PSUBB, translate_cancelling, run_lanes, SUBTRACT, 1),
    SSE_AND_AVX(PSUBW, translate_cancelling, run_lanes, SUBTRACT, 2),
    SSE_AND_AVX(PSUBD, translate_cancelling, run_lanes, SUBTRACT, 4),
    SSE_AND_AVX(PSUBQ, translate_cancelling, run_lanes, SUBTRACT, 8),
    SSE_AND_AVX(PCMPEQB, translate_cancelling, run_equal_bytes, EQUAL, 1),
    SSE_AND_AVX(PCMPEQW, translate_cancelling, run_lanes, EQUAL, 2),
    SSE_AND_AVX(PCMPEQD, translate_cancelling, run_lanes, EQUAL, 4),
    SSE_AND_AVX(PCMPEQQ, translate_cancelling, run_lanes, EQUAL, 8),
    SSE_AND_AVX(PCMPGTB, translate_cancelling, run_lanes, GREATER, 1),
    SSE_AND_AVX(PCMPGTW, translate_cancelling, run_lanes, GREATER, 2),
    SSE_AND_AVX(PCMPGTD, translate_cancelling, run_lanes, GREATER, 4),
    SSE_AND_AVX(PCMPGTQ, translate_cancelling, run_lanes, GREATER, 8),
    FOR_ALL_LANES(VPCMP, translate_cancelling, run_lanes, COMPARE_SIGNED),
    FOR_ALL_LANES(VPCMPU, translate_cancelling, run_lanes, COMPARE_UNSIGNED),
    FOR_ALL_LANES(VPTESTM, translate_vector, run_lanes, ANY_BIT_SHARED),
    FOR_ALL_LANES(VPTESTNM, translate_vector, run_lanes, NO_BIT_SHARED),
    SSE_AND_AVX(PMINUB, translate_vector, run_lanes, MIN_UNSIGNED, 1),
    SSE_AND_AVX(PMINUD, translate_vector, run_lanes, MIN_UNSIGNED, 4),
    SSE_AND_AVX(PMAXUB, translate_vector, run_lanes, MAX_UNSIGNED, 1),
    SSE_AND_AVX(PMAXUD, translate_vector, run_lanes, MAX_UNSIGNED, 4),
    SSE_AND_AVX(PMINSD, translate_vector, run_lanes, MIN_SIGNED, 4),
    SSE_AND_AVX(PMAXSD, translate_vector, run_lanes, MAX_SIGNED, 4),
    SSE_AND_AVX(PMULLW, translate_vector, run_lanes, MULTIPLY, 2),
    SSE_AND_AVX(PMULLD, translate_vector, run_lanes, MULTIPLY, 4),
    SSE_AND_AVX(PMULUDQ, translate_vector, run_lanes, MULTIPLY_LOW_HALVES, 8),
    SSE_AND_AVX(PSLLW, translate_shift, run_lanes, SHIFT_LEFT, 2),
    SSE_AND_AVX(PSLLD, translate_shift, run_lanes, SHIFT_LEFT, 4),
    SSE_AND_AVX(PSLLQ, translate_shift, run_lanes, SHIFT_LEFT, 8),
    SSE_AND_AVX(PSRLW, translate_shift, run_lanes, SHIFT_RIGHT, 2),
    SSE_AND_AVX(PSRLD, translate_shift, run_lanes, SHIFT_RIGHT, 4),
    SSE_AND_AVX(PSRLQ, translate_shift, run_lanes, SHIFT_RIGHT, 8),
    SSE_AND_AVX(PSRAW, translate_shift, run_lanes, SHIFT_RIGHT_SIGNED, 2),
    SSE_AND_AVX(PSRAD, translate_shift, run_lanes, SHIFT_RIGHT_SIGNED, 4),
    SSE_AND_AVX(PMOVMSKB, translate_sign_mask, run_sign_mask, .lane = 1),
    SSE_AND_AVX(MOVMSKPS, translate_sign_mask, run_sign_mask, .lane = 4),
    SSE_AND_AVX(MOVMSKPD, translate_sign_mask, run_sign_mask, .lane = 8),
    SSE_AND_AVX(PTEST, translate_test, run_test),
    {0},
};
