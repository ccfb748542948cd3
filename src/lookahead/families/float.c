/*
 * Scalar floating point. A sample does not tell how the thread rounds or whether it flushes tiny
 * numbers to zero, so a result is known only where neither matters: it is exact, and not tiny.
 */
#include "lookahead/translation.h"

#include <math.h>

enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, ROOT, MINIMUM, MAXIMUM };
enum { SINGLE = sizeof(float), DOUBLE = sizeof(double) };

/* Between these magnitudes, the tests for exactness neither overflow nor underflow. */
#define SMALLEST 0x1p-400
#define LARGEST 0x1p400

typedef struct {
    double value;
    bool known;
} Number;

typedef union {
    uint64_t bits;
    float as_single;
    double as_double;
} Encoding;

static Number get_number(const Machine *machine, unsigned index, unsigned size)
{
    Value value = get_lane(get_vector(machine, index), 0, size);
    Encoding encoding = {value.bits};
    int class = size == SINGLE ? fpclassify(encoding.as_single) : fpclassify(encoding.as_double);
    return (Number){size == SINGLE ? encoding.as_single : encoding.as_double,
                    is_known(value, size) && class != FP_SUBNORMAL};
}

static bool is_moderate(double value)
{
    return value == 0 || (fabs(value) > SMALLEST && fabs(value) < LARGEST);
}

static Exit finish_low_lane(Machine *machine, const Op *op, Value value)
{
    Vector result = *get_vector(machine, op->left);
    put_lane(&result, 0, op->lane, value);
    put_vector(machine, op, &result);
    return next(machine, op);
}

static Exit finish_number(Machine *machine, const Op *op, Number number)
{
    Encoding encoding = {.as_double = number.value};
    bool known = number.known && !isnan(number.value);
    if (op->lane == SINGLE) {
        encoding.as_single = (float)number.value;
        known &=
            encoding.as_single == number.value && fpclassify(encoding.as_single) != FP_SUBNORMAL;
    }
    return finish_low_lane(machine, op, value_if(known, encoding.bits));
}

static Number exact_sum(double left, double right)
{
    double sum = left + right;
    /* When the two cancel, the sign of the zero depends on the rounding. */
    bool cancels = sum == 0 && !signbit(left) != !signbit(right);
    return (Number){sum, sum - left == right && sum - right == left && !cancels};
}

static Number calculated(unsigned variant, double left, double right)
{
    switch (variant) {
    case ADD:
        return exact_sum(left, right);
    case SUBTRACT:
        return exact_sum(left, -right);
    case MULTIPLY:
        return (Number){left * right, fma(left, right, -(left * right)) == 0};
    case DIVIDE:
        return right == 0 ? (Number){0}
                          : (Number){left / right, fma(left / right, right, -left) == 0};
    case ROOT:
        return (Number){sqrt(right), fma(sqrt(right), sqrt(right), -right) == 0};
    case MINIMUM:
        return (Number){left < right ? left : right, true};
    default:
        return (Number){left > right ? left : right, true};
    }
}

static Exit run_calculate(Machine *machine, const Op *op)
{
    Number right = get_number(machine, op->right, op->lane);
    Number left = op->variant == ROOT ? right : get_number(machine, op->left, op->lane);
    Number result = {0};
    if (left.known && right.known && is_moderate(left.value) && is_moderate(right.value))
        result = calculated(op->variant, left.value, right.value);
    return finish_number(machine, op, result);
}

static Exit run_compare(Machine *machine, const Op *op)
{
    Number left = get_number(machine, op->left, op->lane);
    Number right = get_number(machine, op->right, op->lane);
    unsigned set =
        flag_if(isunordered(left.value, right.value), FLAG_ZERO | FLAG_PARITY | FLAG_CARRY) |
        flag_if(left.value < right.value, FLAG_CARRY) |
        flag_if(left.value == right.value, FLAG_ZERO);
    flags_set(flags_of(machine), set, flag_if(left.known && right.known, FLAGS_ALL));
    return next(machine, op);
}

/* From a number of `variant` bytes. */
static Exit run_change_precision(Machine *machine, const Op *op)
{
    return finish_number(machine, op, get_number(machine, op->right, op->variant));
}

/* From an integer of `variant` bytes. */
static Exit run_from_integer(Machine *machine, const Op *op)
{
    Value value = get(machine, op->right);
    int64_t integer = sign_extend(value.bits, op->variant);
    bool exact = (__int128)(double)integer == integer;
    return finish_number(machine, op,
                         (Number){(double)integer, exact && is_known(value, op->variant)});
}

static Exit run_truncate(Machine *machine, const Op *op)
{
    Number number = get_number(machine, op->right, op->lane);
    uint64_t lowest = UINT64_C(1) << (8 * op->size - 1);
    uint64_t result =
        fabs(number.value) < (double)lowest ? (uint64_t)(int64_t)number.value : lowest;
    return finish(machine, op, value_if(number.known, result));
}

static Exit run_round(Machine *machine, const Op *op)
{
    enum { NEAREST, DOWN, UP, TOWARDS_ZERO, MODE_BITS = 3, AS_THE_THREAD_ROUNDS = 4 };
    static double (*const ROUNDINGS[])(double) = {
        [NEAREST] = nearbyint, [DOWN] = floor, [UP] = ceil, [TOWARDS_ZERO] = trunc};
    Number number = get_number(machine, op->right, op->lane);
    number.value = ROUNDINGS[op->immediate & MODE_BITS](number.value);
    number.known &= !(op->immediate & AS_THE_THREAD_ROUNDS);
    return finish_number(machine, op, number);
}

static bool translate_compare(Translation *translation)
{
    emit(translation, vector_binary_op(translation));
    return true;
}

static bool translate_from_integer(Translation *translation)
{
    unsigned source = operand_count(translation) - 1;
    Op op = rule_op(translation);
    op.left = read_vector(translation, source - 1);
    op.right = read_integer(translation, source);
    op.variant = operand_size(translation, source);
    emit_to_vector(translation, op);
    return true;
}

static bool translate_truncate(Translation *translation)
{
    Op op = rule_op(translation);
    op.right = read_vector(translation, 1);
    op.size = operand_size(translation, 0);
    emit_to_integer(translation, 0, op);
    return true;
}

const Rule FLOAT_RULES[] = {
    SSE_AND_AVX(ADDSD, translate_vector, run_calculate, ADD, DOUBLE),
    SSE_AND_AVX(ADDSS, translate_vector, run_calculate, ADD, SINGLE),
    SSE_AND_AVX(SUBSD, translate_vector, run_calculate, SUBTRACT, DOUBLE),
    SSE_AND_AVX(SUBSS, translate_vector, run_calculate, SUBTRACT, SINGLE),
    SSE_AND_AVX(MULSD, translate_vector, run_calculate, MULTIPLY, DOUBLE),
    SSE_AND_AVX(MULSS, translate_vector, run_calculate, MULTIPLY, SINGLE),
    SSE_AND_AVX(DIVSD, translate_vector, run_calculate, DIVIDE, DOUBLE),
    SSE_AND_AVX(DIVSS, translate_vector, run_calculate, DIVIDE, SINGLE),
    SSE_AND_AVX(SQRTSD, translate_vector, run_calculate, ROOT, DOUBLE),
    SSE_AND_AVX(SQRTSS, translate_vector, run_calculate, ROOT, SINGLE),
    SSE_AND_AVX(MINSD, translate_vector, run_calculate, MINIMUM, DOUBLE),
    SSE_AND_AVX(MINSS, translate_vector, run_calculate, MINIMUM, SINGLE),
    SSE_AND_AVX(MAXSD, translate_vector, run_calculate, MAXIMUM, DOUBLE),
    SSE_AND_AVX(MAXSS, translate_vector, run_calculate, MAXIMUM, SINGLE),
    SSE_AND_AVX(ROUNDSD, translate_vector, run_round, .lane = DOUBLE),
    SSE_AND_AVX(ROUNDSS, translate_vector, run_round, .lane = SINGLE),
    SSE_AND_AVX(COMISD, translate_compare, run_compare, .lane = DOUBLE),
    SSE_AND_AVX(COMISS, translate_compare, run_compare, .lane = SINGLE),
    SSE_AND_AVX(UCOMISD, translate_compare, run_compare, .lane = DOUBLE),
    SSE_AND_AVX(UCOMISS, translate_compare, run_compare, .lane = SINGLE),
    SSE_AND_AVX(CVTSS2SD, translate_vector, run_change_precision, SINGLE, DOUBLE),
    SSE_AND_AVX(CVTSD2SS, translate_vector, run_change_precision, DOUBLE, SINGLE),
    SSE_AND_AVX(CVTSI2SD, translate_from_integer, run_from_integer, .lane = DOUBLE),
    SSE_AND_AVX(CVTSI2SS, translate_from_integer, run_from_integer, .lane = SINGLE),
    SSE_AND_AVX(CVTTSD2SI, translate_truncate, run_truncate, .lane = DOUBLE),
    SSE_AND_AVX(CVTTSS2SI, translate_truncate, run_truncate, .lane = SINGLE),
    {0},
};
