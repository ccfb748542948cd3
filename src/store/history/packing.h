/* The small binary values that the store keeps in SQL: a version byte and fields, under zstd. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "formats/varint.h"

#include <zstd.h>

GString *pack_begin(void);

/* NULL is packed as the empty string; cursor_string() reads it. */
static inline void pack_string(GString *out, const char *text)
{
    g_string_append_len(out, text ? text : "", text ? (gssize)strlen(text) + 1 : 1);
}

/* Frees `fields`. */
GBytes *pack_end(GString *fields);

/* Returns the memory that `fields` then reads, for g_free(). `context` may be NULL. */
void *unpack(ZSTD_DCtx *context, const void *packed, size_t size, Cursor *fields, GError **error);

static inline bool fail_damaged(GError **error)
{
    return fail(error, ERROR_CORRUPT, "a roll-up or a function's code in the store is damaged");
}
