#include "lookahead/flags.h"

unsigned flags_of_result(uint64_t result, unsigned size)
{
    uint64_t at_top = result << (64 - 8 * size);
    return flag_if(!__builtin_parity((uint8_t)result), FLAG_PARITY) |
           flag_if(at_top == 0, FLAG_ZERO) | flag_if(at_top >> 63, FLAG_SIGN);
}

FlagBits flags_get(const Flags *flags)
{
    if (flags->kind == FLAGS_UNKNOWN)
        return (FlagBits){0, 0};
    if (flags->kind == FLAGS_EXPLICIT)
        return flags->bits;

    int64_t left = (int64_t)flags->left;
    int64_t right = (int64_t)flags->right;
    int64_t result;
    bool adds = flags->kind == FLAGS_ADDITION;
    bool overflow = adds ? __builtin_add_overflow(left, right, &result)
                         : __builtin_sub_overflow(left, right, &result);
    bool carry = adds ? (uint64_t)result < flags->left : flags->left < flags->right;
    unsigned set = flags_of_result((uint64_t)result >> flags->shift, 8 - flags->shift / 8) |
                   flag_if(carry, FLAG_CARRY) | flag_if(overflow, FLAG_OVERFLOW);
    return (FlagBits){set, FLAGS_ALL};
}

void flags_update(Flags *flags, unsigned which, unsigned set, unsigned known)
{
    FlagBits old = flags_get(flags);
    flags_set(flags, (old.set & ~which) | (set & which), (old.known & ~which) | (known & which));
}

Answer flags_test_slowly(const Flags *flags, unsigned condition)
{
    static const uint16_t NEEDED[] = {
        [IF_OVERFLOW] = FLAG_OVERFLOW,
        [IF_BELOW] = FLAG_CARRY,
        [IF_EQUAL] = FLAG_ZERO,
        [IF_NOT_ABOVE] = FLAG_CARRY | FLAG_ZERO,
        [IF_SIGN] = FLAG_SIGN,
        [IF_PARITY] = FLAG_PARITY,
        [IF_LESS] = FLAG_SIGN | FLAG_OVERFLOW,
        [IF_NOT_GREATER] = FLAG_SIGN | FLAG_OVERFLOW | FLAG_ZERO,
    };
    FlagBits bits = flags_get(flags);
    unsigned needed = NEEDED[condition / 2];
    if ((bits.known & needed) != needed)
        return ANSWER_UNKNOWN;

    unsigned set = bits.set & needed;
    bool holds = set != 0;
    if (condition / 2 >= IF_LESS)
        holds = (set & FLAG_ZERO) || !(set & FLAG_SIGN) != !(set & FLAG_OVERFLOW);
    return holds ^ (condition & 1);
}
