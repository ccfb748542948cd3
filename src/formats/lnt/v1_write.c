/* Writes pickle protocol 2, which every Python that runs LNT can load. */
#include "formats/compress.h"
#include "formats/lnt/pickle.h"
#include "formats/lnt/versions.h"

#include <limits.h>

enum {
    PROTOCOL = 2,
    ZLIB_LEVEL = 6, /* LNT knows a file by the header that this level gives */
    INTEGER_BYTES = 9,
};

static void put(GString *out, uint8_t byte)
{
    g_string_append_c(out, (char)byte);
}

static void put_little_endian(GString *out, unsigned __int128 value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        put(out, (uint8_t)(value >> (i * CHAR_BIT)));
}

static void put_string(GString *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    put(out, OP_BINUNICODE);
    put_little_endian(out, strlen(valid), sizeof(uint32_t));
    g_string_append(out, valid);
}

static void put_number(GString *out, LntNumber number)
{
    if (number.is_integer) {
        put(out, OP_LONG1);
        put(out, INTEGER_BYTES);
        __int128 magnitude = number.magnitude;
        put_little_endian(out, number.value < 0 ? -magnitude : magnitude, INTEGER_BYTES);
        return;
    }
    uint64_t bits;
    memcpy(&bits, &number.value, sizeof bits);
    put(out, OP_BINFLOAT);
    put_little_endian(out, __builtin_bswap64(bits), sizeof bits);
}

static void put_counters(GString *out, const GArray *counters, size_t first, size_t count)
{
    put(out, OP_EMPTY_DICT);
    for (size_t i = first; i < first + count; i++) {
        put_string(out, lnt_counter(counters, i)->name);
        put_number(out, lnt_counter(counters, i)->number);
        put(out, OP_SETITEM);
    }
}

static void put_counters_member(GString *out, const GArray *counters)
{
    put_string(out, "counters");
    put_counters(out, counters, 0, counters->len);
    put(out, OP_SETITEM);
}

static void put_function(GString *out, const LntFunction *function)
{
    put(out, OP_EMPTY_DICT);
    put_counters_member(out, function->counters);
    put_string(out, "data");
    put(out, OP_EMPTY_LIST);
    for (size_t i = 0; i < function->instructions->len; i++) {
        const LntInstruction *instruction = lnt_instruction(function, i);
        put(out, OP_MARK);
        put_counters(out, function->line_counters, instruction->first_counter,
                     instruction->counter_count);
        put_number(out, lnt_integer(instruction->address));
        put_string(out, instruction->text);
        put(out, OP_LIST);
        put(out, OP_APPEND);
    }
    put(out, OP_SETITEM);
}

GBytes *lnt_v1_write(const LntProfile *profile)
{
    g_autoptr(GString) out = g_string_new(NULL);
    put(out, OP_PROTO);
    put(out, PROTOCOL);
    put(out, OP_EMPTY_DICT);
    if (profile->disassembly_format) {
        put_string(out, "disassembly-format");
        put_string(out, profile->disassembly_format);
        put(out, OP_SETITEM);
    }
    put_counters_member(out, profile->counters);
    put_string(out, "functions");
    put(out, OP_EMPTY_DICT);
    for (size_t i = 0; i < profile->functions->len; i++) {
        const LntFunction *function = profile->functions->pdata[i];
        put_string(out, function->name);
        put_function(out, function);
        put(out, OP_SETITEM);
    }
    put(out, OP_SETITEM);
    put(out, OP_STOP);
    return deflate_bytes(out->str, out->len, FRAMING_ZLIB, ZLIB_LEVEL);
}
