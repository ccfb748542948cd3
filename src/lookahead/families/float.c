/*
 * Floating point. A sample does not tell whether the thread flushes tiny numbers to zero, so those
 * are never known. Unless it is taken to round to nearest, as we do, only exact results are.
 */
#include "lookahead/translation.h"

#include <float.h>
#include <math.h>

enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, ROOT, MINIMUM, MAXIMUM };
/* Of a fused multiplication: which operands are the factors, and two flags. */
enum { ORDER_132, ORDER_213, ORDER_231, ORDERS = 3, NEGATES_PRODUCT = 4, NEGATES_ADDEND = 8 };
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

static Number number_at(const Machine *machine, unsigned index, unsigned at, unsigned size)
{
    Value value = get_lane(get_vector(machine, index), at, size);
    Encoding encoding = {value.bits};
    int class = size == SINGLE ? fpclassify(encoding.as_single) : fpclassify(encoding.as_double);
    return (Number){size == SINGLE ? encoding.as_single : encoding.as_double,
                    is_known(value, size) && class != FP_SUBNORMAL};
}

static Number get_number(const Machine *machine, unsigned index, unsigned size)
{
    return number_at(machine, index, 0, size);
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

static Value encoded(const Machine *machine, Number number, unsigned size)
{
    Encoding encoding = {.as_double = number.value};
    bool known = number.known && !isnan(number.value);
    if (size == SINGLE) {
        encoding.as_single = (float)number.value;
        known &= encoding.as_single == number.value || machine->registers.rounds_to_nearest;
        known &= number.value == 0 || fabs(number.value) >= FLT_MIN;
    }
    return value_if(known, encoding.bits);
}

static Exit finish_number(Machine *machine, const Op *op, Number number)
{
    return finish_low_lane(machine, op, encoded(machine, number, op->lane));
}

static Number exact_sum(double left, double right)
{
    double sum = left + right;
    /* When the two cancel, the sign of the zero depends on the rounding. */
    bool cancels = sum == 0 && !signbit(left) != !signbit(right);
    return (Number){sum, sum - left == right && sum - right == left && !cancels};
}

/* Here `known` means exact. To round singles twice, by way of doubles, changes none of these. */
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
        return right == 0 ? (Number){NAN}
                          : (Number){left / right, fma(left / right, right, -left) == 0};
    case ROOT:
        return (Number){sqrt(right), fma(sqrt(right), sqrt(right), -right) == 0};
    case MINIMUM:
        return (Number){left < right ? left : right, true};
    default:
        return (Number){left > right ? left : right, true};
    }
}

static bool is_usable(Number number)
{
    return number.known && is_moderate(number.value);
}

static Value calculate_lane(const Machine *machine, const Op *op, unsigned at)
{
    Number right = number_at(machine, op->right, at, op->lane);
    Number left = op->variant == ROOT ? right : number_at(machine, op->left, at, op->lane);
    if (!is_usable(left) || !is_usable(right))
        return (Value){0};
    Number result = calculated(op->variant, left.value, right.value);
    result.known |= machine->registers.rounds_to_nearest;
    return encoded(machine, result, op->lane);
}

static Exit run_calculate(Machine *machine, const Op *op)
{
    return finish_low_lane(machine, op, calculate_lane(machine, op, 0));
}

static Exit run_calculate_packed(Machine *machine, const Op *op)
{
    Vector result = {0};
    for (unsigned at = 0; at < op->size; at += op->lane)
        put_lane(&result, at, op->lane, calculate_lane(machine, op, at));
    put_vector(machine, op, &result);
    return next(machine, op);
}

/* The target is the first of three sources, and keeps its other lanes. */
static Exit run_fused(Machine *machine, const Op *op)
{
    static const uint8_t PLACES[ORDERS][3] = {{0, 2, 1}, {1, 0, 2}, {1, 2, 0}};
    const Number sources[] = {get_number(machine, op->target, op->lane),
                              get_number(machine, op->left, op->lane),
                              get_number(machine, op->right, op->lane)};
    const uint8_t *places = PLACES[op->variant & ORDERS];
    double left = sources[places[0]].value * (op->variant & NEGATES_PRODUCT ? -1 : 1);
    double right = sources[places[1]].value;
    double addend = sources[places[2]].value * (op->variant & NEGATES_ADDEND ? -1 : 1);
    Number sum = {op->lane == SINGLE ? fmaf((float)left, (float)right, (float)addend)
                                     : fma(left, right, addend)};
    bool may_be_tiny = op->lane == SINGLE && fabs(sum.value) <= FLT_MIN;
    sum.known = machine->registers.rounds_to_nearest && !may_be_tiny && is_usable(sources[0]) &&
                is_usable(sources[1]) && is_usable(sources[2]);
    Vector result = *get_vector(machine, op->target);
    put_lane(&result, 0, op->lane, encoded(machine, sum, op->lane));
    put_vector(machine, op, &result);
    return next(machine, op);
}

/* The predicates from 16 on differ only in which NaNs they complain of. */
static Exit run_compare_to_mask(Machine *machine, const Op *op)
{
    enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, ALL = 15, NEGATES = 4, FLIPS_NAN = 8 };
    static const uint8_t HOLDS_WHEN[] = {EQUAL, LESS, LESS | EQUAL, UNORDERED};
    unsigned predicate = op->immediate & (op->clears_upper ? 15 : 7);
    unsigned holds_when = HOLDS_WHEN[predicate % 4] ^ (predicate & NEGATES ? ALL : 0) ^
                          (predicate & FLIPS_NAN ? UNORDERED : 0);
    Number left = get_number(machine, op->left, op->lane);
    Number right = get_number(machine, op->right, op->lane);
    unsigned relation = flag_if(left.value < right.value, LESS) |
                        flag_if(left.value == right.value, EQUAL) |
                        flag_if(left.value > right.value, GREATER) |
                        flag_if(isunordered(left.value, right.value), UNORDERED);
    return finish_low_lane(
        machine, op, value_if(left.known && right.known, holds_when & relation ? UINT64_MAX : 0));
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
    bool is_sure = exact || (machine->registers.rounds_to_nearest && op->lane == DOUBLE);
    return finish_number(machine, op,
                         (Number){(double)integer, is_sure && is_known(value, op->variant)});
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
    bool follows_thread = op->immediate & AS_THE_THREAD_ROUNDS;
    number.value = ROUNDINGS[follows_thread ? NEAREST : op->immediate & MODE_BITS](number.value);
    number.known &= !follows_thread || machine->registers.rounds_to_nearest;
    return finish_number(machine, op, number);
}

static bool translate_compare(Translation *translation)
{
    emit(translation, vector_binary_op(translation));
    return true;
}

/* CMPSD is also the name of a string instruction, and AVX-512 compares into a mask. */
static bool translate_compare_to_mask(Translation *translation)
{
    return is_vector(translation, 0) && translate_vector(translation);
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

#define PACKED(name, variant)                                                       \
    SSE_AND_AVX(name##PD, translate_vector, run_calculate_packed, variant, DOUBLE), \
        SSE_AND_AVX(name##PS, translate_vector, run_calculate_packed, variant, SINGLE)
#define FUSED_IN_ORDER(name, order, signs)                                               \
    RULE(name##order##SD, translate_vector, run_fused, ORDER_##order | (signs), DOUBLE), \
        RULE(name##order##SS, translate_vector, run_fused, ORDER_##order | (signs), SINGLE)
#define FUSED(name, signs)                                              \
    FUSED_IN_ORDER(name, 132, signs), FUSED_IN_ORDER(name, 213, signs), \
        FUSED_IN_ORDER(name, 231, signs)

const Rule FLOAT_RULES[] = {
    PACKED(ADD, ADD),
    PACKED(SUB, SUBTRACT),
    PACKED(MUL, MULTIPLY),
    PACKED(DIV, DIVIDE),
    FUSED(VFMADD, 0),
    FUSED(VFMSUB, NEGATES_ADDEND),
    FUSED(VFNMADD, NEGATES_PRODUCT),
    FUSED(VFNMSUB, NEGATES_PRODUCT | NEGATES_ADDEND),
    SSE_AND_AVX(CMPSD, translate_compare_to_mask, run_compare_to_mask, .lane = DOUBLE),
    SSE_AND_AVX(CMPSS, translate_compare_to_mask, run_compare_to_mask, .lane = SINGLE),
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
