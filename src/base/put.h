/* Appending little-endian numbers and strings to bytes. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline void put_bytes(GByteArray *out, const void *bytes, size_t size)
{
    g_byte_array_append(out, bytes, (guint)size);
}

/* The low `size` bytes of `value`. */
static inline void put_number(GByteArray *out, uint64_t value, size_t size)
{
    value = GUINT64_TO_LE(value);
    put_bytes(out, &value, size);
}

static inline void put_u8(GByteArray *out, uint8_t value)
{
    put_number(out, value, 1);
}

static inline void put_u32(GByteArray *out, uint64_t value)
{
    put_number(out, value, 4);
}

static inline void put_u64(GByteArray *out, uint64_t value)
{
    put_number(out, value, 8);
}

static inline void put_string(GByteArray *out, const char *text)
{
    put_bytes(out, text, strlen(text) + 1);
}
