/* For output of many thousand rows, where GString's calls and printf() would take most time. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline void text_append(GString *out, const char *text, size_t length)
{
    if (G_UNLIKELY(out->len + length >= out->allocated_len)) {
        g_string_append_len(out, text, (gssize)length);
        return;
    }
    memcpy(out->str + out->len, text, length);
    out->len += length;
    out->str[out->len] = '\0';
}

static inline void text_append_spaces(GString *out, size_t count)
{
    static const char SPACES[] = "                ";
    for (; count > strlen(SPACES); count -= strlen(SPACES))
        text_append(out, SPACES, strlen(SPACES));
    text_append(out, SPACES, count);
}

typedef struct {
    char room[sizeof "18446744073709551615"];
} Digits;

/* The number in base 10 or 16. The result lies in `digits`. */
static inline const char *text_digits(Digits *digits, uint64_t value, unsigned base)
{
    char *at = digits->room + sizeof digits->room - 1;
    *at = '\0';
    do
        *--at = "0123456789abcdef"[value % base];
    while (value /= base);
    return at;
}
