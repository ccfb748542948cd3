/* PCMPISTRI on bytes, which glibc's strspn, strcspn, strpbrk and some of its strcmp use. */
#include "lookahead/translation.h"

/* The fields of its immediate. */
enum { FORMAT_BITS = 0x03, UNSIGNED_BYTES = 0, SIGNED_BYTES = 2 };
enum { METHOD_BITS = 0x0c, ANY_OF = 0, IN_RANGES = 4, EACH_EQUAL = 8, SUBSTRING = 12 };
enum { NEGATES = 0x10, ONLY_WITHIN_TEXT = 0x20, LAST_MATCH = 0x40 };

typedef struct {
    int characters[XMM_BYTES];
    unsigned length;
    bool known;
} Text;

static Text text_of(const Vector *vector, bool is_signed)
{
    Text text = {.length = strnlen((const char *)vector->bytes, XMM_BYTES)};
    for (unsigned i = 0; i < text.length; i++)
        text.characters[i] = is_signed ? sign_extend(vector->bytes[i], 1) : vector->bytes[i];
    text.known = (~vector->known & byte_mask(MIN(text.length + 1, XMM_BYTES))) == 0;
    return text;
}

static bool matches_at(unsigned method, const Text *pattern, const Text *text, unsigned at)
{
    const int *wanted = pattern->characters;
    int character = text->characters[at];
    if (method == EACH_EQUAL)
        return wanted[at] == character;
    bool matches = method == SUBSTRING;
    for (unsigned i = 0; i < pattern->length; i++) {
        if (method == SUBSTRING)
            matches &= at + i >= XMM_BYTES || wanted[i] == text->characters[at + i];
        else if (method == ANY_OF)
            matches |= wanted[i] == character;
        else if (i % 2 && at < text->length)
            matches |= wanted[i - 1] <= character && character <= wanted[i];
    }
    return matches;
}

static Exit run_find(Machine *machine, const Op *op)
{
    unsigned mode = op->immediate;
    Text pattern = text_of(get_vector(machine, op->left), mode & SIGNED_BYTES);
    Text text = text_of(get_vector(machine, op->right), mode & SIGNED_BYTES);
    unsigned found = 0;
    for (unsigned at = 0; at < XMM_BYTES; at++)
        found |= matches_at(mode & METHOD_BITS, &pattern, &text, at) << at;
    if (mode & NEGATES)
        found ^= byte_mask(mode & ONLY_WITHIN_TEXT ? text.length : XMM_BYTES);

    bool known = pattern.known && text.known;
    flags_set(flags_of(machine),
              flag_if(found, FLAG_CARRY) | flag_if(found & 1, FLAG_OVERFLOW) |
                  flag_if(text.length < XMM_BYTES, FLAG_ZERO) |
                  flag_if(pattern.length < XMM_BYTES, FLAG_SIGN),
              flag_if(known, FLAGS_ALL));
    int index = XMM_BYTES;
    if (found)
        index = mode & LAST_MATCH ? 31 - __builtin_clz(found) : __builtin_ctz(found);
    return finish(machine, op, value_if(known, index));
}

static bool translate_find(Translation *translation)
{
    Op op = vector_binary_op(translation);
    op.target = RCX;
    op.size = sizeof(uint32_t);
    emit(translation, op);
    unsigned format = op.immediate & FORMAT_BITS;
    return format == UNSIGNED_BYTES || format == SIGNED_BYTES;
}

const Rule VECTOR_TEXT_RULES[] = {
    SSE_AND_AVX(PCMPISTRI, translate_find, run_find),
    {0},
};
