/* Instructions that only rearrange bytes. Each says where a byte of its result comes from. */
#include "lookahead/translation.h"

/* A byte's origin is one of the first two plus its number there, or the third. */
enum { FROM_LEFT = 0, FROM_RIGHT = ZMM_BYTES, FROM_ZERO = 2 * ZMM_BYTES };
enum { LOW_HALF = 0, HIGH_HALF = 8 };

/* `half` is where the 16 bytes start, within which most of them work, and `at` is from there. */
typedef unsigned (*Origin)(const Op *op, unsigned half, unsigned at);

static inline __attribute__((always_inline)) Exit rearrange(Machine *machine, const Op *op,
                                                            Origin origin_of)
{
    const Vector *sources[] = {get_vector(machine, op->left), get_vector(machine, op->right),
                               get_vector(machine, VECTOR_ZERO)};
    Vector result = {0};
    for (unsigned i = 0; i < op->size; i++) {
        unsigned origin = origin_of(op, i - i % XMM_BYTES, i % XMM_BYTES);
        const Vector *source = sources[origin / ZMM_BYTES];
        result.bytes[i] = source->bytes[origin % ZMM_BYTES];
        result.known |= (source->known >> origin % ZMM_BYTES & 1) << i;
    }
    put_vector(machine, op, &result);
    return next(machine, op);
}

static unsigned lane_number(const Op *op, unsigned at)
{
    return at >> __builtin_ctz(op->lane);
}

static unsigned within_lane(const Op *op, unsigned at)
{
    return at & (op->lane - 1);
}

/* The start of the lane that two bits of the immediate choose for lane `number` of four. */
static unsigned chosen_of_four(const Op *op, unsigned number)
{
    return (op->immediate >> 2 * number & 3) * op->lane;
}

static unsigned interleaved(const Op *op, unsigned half, unsigned at)
{
    unsigned number = lane_number(op, at);
    return (number % 2 ? FROM_RIGHT : FROM_LEFT) + half + op->variant + number / 2 * op->lane +
           within_lane(op, at);
}

/* Shuffles the four lanes from byte `variant` on, and keeps any others. */
static unsigned shuffled(const Op *op, unsigned half, unsigned at)
{
    unsigned number = lane_number(op, at - op->variant);
    if (number >= 4)
        return FROM_RIGHT + half + at;
    return FROM_RIGHT + half + op->variant + chosen_of_four(op, number) + within_lane(op, at);
}

static unsigned shuffled_from_both(const Op *op, unsigned half, unsigned at)
{
    unsigned start = op->lane == sizeof(float)
                         ? chosen_of_four(op, lane_number(op, at))
                         : (op->immediate >> lane_number(op, half + at) & 1) * op->lane;
    return (at < HIGH_HALF ? FROM_LEFT : FROM_RIGHT) + half + start + within_lane(op, at);
}

static unsigned permuted(const Op *op, unsigned half, unsigned at)
{
    unsigned number = lane_number(op, half + at);
    return FROM_RIGHT + number / 4 * YMM_BYTES + chosen_of_four(op, number % 4) +
           within_lane(op, at);
}

static unsigned aligned(const Op *op, unsigned half, unsigned at)
{
    unsigned from = at + op->immediate;
    if (from >= 2 * XMM_BYTES)
        return FROM_ZERO;
    return (from < XMM_BYTES ? FROM_RIGHT : FROM_LEFT) + half + from % XMM_BYTES;
}

/* Up if `variant` is set, else down. */
static unsigned shifted(const Op *op, unsigned half, unsigned at)
{
    unsigned from = op->variant ? at - op->immediate : at + op->immediate;
    return from < XMM_BYTES ? FROM_RIGHT + half + from : FROM_ZERO;
}

/* Each half repeats its own first lane if `variant` is set. */
static unsigned repeated(const Op *op, unsigned half, unsigned at)
{
    return FROM_RIGHT + (op->variant ? half : 0) + within_lane(op, at);
}

/* From lanes of `variant` bytes. */
static unsigned zero_extended(const Op *op, unsigned half, unsigned at)
{
    if (within_lane(op, at) >= op->variant)
        return FROM_ZERO;
    return FROM_RIGHT + lane_number(op, half + at) * op->variant + within_lane(op, at);
}

#define REARRANGING_HANDLER(origin)                          \
    static Exit run_##origin(Machine *machine, const Op *op) \
    {                                                        \
        return rearrange(machine, op, origin);               \
    }

REARRANGING_HANDLER(interleaved)
REARRANGING_HANDLER(shuffled)
REARRANGING_HANDLER(shuffled_from_both)
REARRANGING_HANDLER(permuted)
REARRANGING_HANDLER(aligned)
REARRANGING_HANDLER(shifted)
REARRANGING_HANDLER(repeated)
REARRANGING_HANDLER(zero_extended)

static Exit run_shuffle_bytes(Machine *machine, const Op *op)
{
    const Vector *source = get_vector(machine, op->left);
    const Vector *choices = get_vector(machine, op->right);
    Vector result = {0};
    for (unsigned i = 0; i < op->size; i++) {
        bool zero = (int8_t)choices->bytes[i] < 0;
        unsigned from = i - i % XMM_BYTES + choices->bytes[i] % XMM_BYTES;
        result.bytes[i] = zero ? 0 : source->bytes[from];
        result.known |= (zero | (source->known >> from & 1)) << i;
    }
    result.known &= choices->known;
    put_vector(machine, op, &result);
    return next(machine, op);
}

static Exit run_repeat_integer(Machine *machine, const Op *op)
{
    Vector result = {0};
    for (unsigned at = 0; at < op->size; at += op->lane)
        put_lane(&result, at, op->lane, get(machine, op->right));
    put_vector(machine, op, &result);
    return next(machine, op);
}

static bool translate_broadcast(Translation *translation)
{
    if (!is_general(translation, 1))
        return translate_vector(translation);
    emit_to_vector(translation, (Op){run_repeat_integer, .right = read_integer(translation, 1),
                                     .lane = translation->rule->lane});
    return true;
}

/* Not the form that takes its choices from a vector. */
static bool translate_permute(Translation *translation)
{
    return is_immediate(translation, operand_count(translation) - 1) &&
           translate_vector(translation);
}

const Rule VECTOR_SHUFFLE_RULES[] = {
    SSE_AND_AVX(PUNPCKLBW, translate_vector, run_interleaved, LOW_HALF, 1),
    SSE_AND_AVX(PUNPCKLWD, translate_vector, run_interleaved, LOW_HALF, 2),
    SSE_AND_AVX(PUNPCKLDQ, translate_vector, run_interleaved, LOW_HALF, 4),
    SSE_AND_AVX(PUNPCKLQDQ, translate_vector, run_interleaved, LOW_HALF, 8),
    SSE_AND_AVX(UNPCKLPS, translate_vector, run_interleaved, LOW_HALF, 4),
    SSE_AND_AVX(UNPCKLPD, translate_vector, run_interleaved, LOW_HALF, 8),
    SSE_AND_AVX(PUNPCKHBW, translate_vector, run_interleaved, HIGH_HALF, 1),
    SSE_AND_AVX(PUNPCKHWD, translate_vector, run_interleaved, HIGH_HALF, 2),
    SSE_AND_AVX(PUNPCKHDQ, translate_vector, run_interleaved, HIGH_HALF, 4),
    SSE_AND_AVX(PUNPCKHQDQ, translate_vector, run_interleaved, HIGH_HALF, 8),
    SSE_AND_AVX(UNPCKHPS, translate_vector, run_interleaved, HIGH_HALF, 4),
    SSE_AND_AVX(UNPCKHPD, translate_vector, run_interleaved, HIGH_HALF, 8),
    SSE_AND_AVX(PSHUFB, translate_vector, run_shuffle_bytes),
    SSE_AND_AVX(PSHUFD, translate_vector, run_shuffled, LOW_HALF, 4),
    SSE_AND_AVX(PSHUFLW, translate_vector, run_shuffled, LOW_HALF, 2),
    SSE_AND_AVX(PSHUFHW, translate_vector, run_shuffled, HIGH_HALF, 2),
    SSE_AND_AVX(SHUFPS, translate_vector, run_shuffled_from_both, .lane = 4),
    SSE_AND_AVX(SHUFPD, translate_vector, run_shuffled_from_both, .lane = 8),
    {ZYDIS_MNEMONIC_VPERMQ, translate_permute, run_permuted, .lane = 8},
    SSE_AND_AVX(PALIGNR, translate_vector, run_aligned),
    SSE_AND_AVX(PSLLDQ, translate_vector, run_shifted, true),
    SSE_AND_AVX(PSRLDQ, translate_vector, run_shifted, false),
    SSE_AND_AVX(MOVDDUP, translate_vector, run_repeated, true, 8),
    {ZYDIS_MNEMONIC_VPBROADCASTB, translate_broadcast, run_repeated, false, 1},
    {ZYDIS_MNEMONIC_VPBROADCASTW, translate_broadcast, run_repeated, false, 2},
    {ZYDIS_MNEMONIC_VPBROADCASTD, translate_broadcast, run_repeated, false, 4},
    {ZYDIS_MNEMONIC_VPBROADCASTQ, translate_broadcast, run_repeated, false, 8},
    {ZYDIS_MNEMONIC_VBROADCASTSS, translate_vector, run_repeated, false, 4},
    {ZYDIS_MNEMONIC_VBROADCASTSD, translate_vector, run_repeated, false, 8},
    {ZYDIS_MNEMONIC_VBROADCASTI128, translate_vector, run_repeated, false, 16},
    SSE_AND_AVX(PMOVZXBW, translate_vector, run_zero_extended, 1, 2),
    SSE_AND_AVX(PMOVZXBD, translate_vector, run_zero_extended, 1, 4),
    SSE_AND_AVX(PMOVZXWD, translate_vector, run_zero_extended, 2, 4),
    SSE_AND_AVX(PMOVZXDQ, translate_vector, run_zero_extended, 4, 8),
    {0},
};
