/*
 * The status flags. Most are never looked at, so an addition or subtraction only keeps its
 * operands, moved to the top of 64 bits, where every operand size behaves alike.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Their places in RFLAGS. The auxiliary carry decides no branch, and is always unknown. */
enum {
    FLAG_CARRY = 1 << 0,
    FLAG_PARITY = 1 << 2,
    FLAG_ZERO = 1 << 6,
    FLAG_SIGN = 1 << 7,
    FLAG_DIRECTION = 1 << 10,
    FLAG_OVERFLOW = 1 << 11,
    FLAGS_OF_RESULT = FLAG_PARITY | FLAG_ZERO | FLAG_SIGN,
    FLAGS_ALL = FLAGS_OF_RESULT | FLAG_CARRY | FLAG_OVERFLOW,
};

/* As instructions encode them: a condition is twice one of these, plus one for its opposite. */
enum { IF_OVERFLOW, IF_BELOW, IF_EQUAL, IF_NOT_ABOVE, IF_SIGN, IF_PARITY, IF_LESS, IF_NOT_GREATER };

typedef enum { ANSWER_NO, ANSWER_YES, ANSWER_UNKNOWN } Answer;

typedef struct {
    uint16_t set;
    uint16_t known;
} FlagBits;

typedef enum { FLAGS_UNKNOWN, FLAGS_SUBTRACTION, FLAGS_ADDITION, FLAGS_EXPLICIT } FlagsKind;

typedef struct {
    uint64_t left, right;
    FlagBits bits;
    uint8_t kind;
    uint8_t shift;
} Flags;

static inline void flags_defer(Flags *flags, FlagsKind kind, uint64_t left, uint64_t right,
                               unsigned size, bool known)
{
    unsigned shift = 64 - 8 * size;
    flags->left = left << shift;
    flags->right = right << shift;
    flags->shift = shift;
    flags->kind = known ? kind : FLAGS_UNKNOWN;
}

/* After a logical operation, the flags are those of subtracting zero from its result. */
static inline void flags_set_logical(Flags *flags, uint64_t result, unsigned size, bool known)
{
    flags_defer(flags, FLAGS_SUBTRACTION, result, 0, size, known);
}

static inline void flags_set(Flags *flags, unsigned set, unsigned known)
{
    flags->kind = FLAGS_EXPLICIT;
    flags->bits = (FlagBits){set & known, known};
}

static inline unsigned flag_if(bool condition, unsigned flag)
{
    return condition ? flag : 0;
}

FlagBits flags_get(const Flags *flags);
/* Changes the flags in `which` and keeps the others. */
void flags_update(Flags *flags, unsigned which, unsigned set, unsigned known);
/* Parity, zero and sign. */
unsigned flags_of_result(uint64_t result, unsigned size);

Answer flags_test_slowly(const Flags *flags, unsigned condition);

static inline Answer flags_test(const Flags *flags, unsigned condition)
{
    if (flags->kind != FLAGS_SUBTRACTION || condition / 2 == IF_PARITY)
        return flags_test_slowly(flags, condition);
    /* Working out all of them is faster than a mispredicted choice of one. */
    unsigned below = flags->left < flags->right;
    unsigned equal = flags->left == flags->right;
    unsigned less = (int64_t)flags->left < (int64_t)flags->right;
    unsigned sign = (flags->left - flags->right) >> 63;
    unsigned holds = (sign ^ less) << IF_OVERFLOW | below << IF_BELOW | equal << IF_EQUAL |
                     (below | equal) << IF_NOT_ABOVE | sign << IF_SIGN | less << IF_LESS |
                     (less | equal) << IF_NOT_GREATER;
    return (holds >> (condition / 2) ^ condition) & 1;
}
