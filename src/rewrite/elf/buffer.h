/* Appending to the bytes of a section. */
#pragma once

#include "base/put.h"
#include "rewrite/elf/span.h"

#include <string.h>

static inline void put_varint(GByteArray *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        put_u8(out, (uint8_t)(value | 0x80));
    put_u8(out, (uint8_t)value);
}

static inline void put_signed_varint(GByteArray *out, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        put_u8(out, (uint8_t)(value | 0x80));
    put_u8(out, value & 0x7f);
}

/* Fills up to `size`, which is not below the present one. */
static inline void fill_to(GByteArray *out, size_t size, uint8_t filler)
{
    size_t start = out->len;
    g_byte_array_set_size(out, (guint)size);
    if (size > start)
        memset(out->data + start, filler, size - start);
}

static inline void pad_to_multiple(GByteArray *out, size_t alignment)
{
    fill_to(out, align_up(out->len, MAX(alignment, 1)), 0);
}

/* Leaves room for a 32-bit length, which end_length() fills in with that of what follows it. */
static inline size_t begin_length(GByteArray *out)
{
    put_u32(out, 0);
    return out->len;
}

static inline void end_length(GByteArray *out, size_t start)
{
    uint32_t length = (uint32_t)(out->len - start);
    memcpy(out->data + start - sizeof length, &length, sizeof length);
}

static inline void put_note(GByteArray *out, const char *owner, uint32_t type,
                            const GByteArray *content)
{
    put_u32(out, strlen(owner) + 1);
    put_u32(out, content->len);
    put_u32(out, type);
    put_string(out, owner);
    pad_to_multiple(out, 4);
    put_bytes(out, content->data, content->len);
    pad_to_multiple(out, 4);
}
