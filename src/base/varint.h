/* Writes the unsigned LEB128 numbers that cursor_varint() reads. */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline void varint_append(GString *out, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}
