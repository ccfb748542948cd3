/* The binary values that the store keeps: a version byte and fields, under zstd. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/varint.h"

#include <zstd.h>

GString *pack_begin(void);

/* NULL is packed as the empty string; cursor_string() reads it. */
static inline void pack_string(GString *out, const char *text)
{
    g_string_append_len(out, text ? text : "", text ? (gssize)strlen(text) + 1 : 1);
}

/* Bytes after their size; unpack_section() reads them. */
static inline void pack_section(GString *out, const void *data, size_t size)
{
    varint_append(out, size);
    g_string_append_len(out, data, (gssize)size);
}

/* A number as its distance from the last one: twice that forwards, and one less backwards. */
static inline void pack_step(GString *out, uint32_t *last, uint32_t number)
{
    varint_append(out, number >= *last ? 2 * (uint64_t)(number - *last)
                                       : 2 * (uint64_t)(*last - number) - 1);
    *last = number;
}

/* Frees `fields`. */
GBytes *pack_end(GString *fields);

/* Returns the memory that `fields` then reads, for g_free(). `context` may be NULL. */
void *unpack(ZSTD_DCtx *context, const void *packed, size_t size, Cursor *fields, GError **error);

static inline Cursor unpack_section(Cursor *fields)
{
    return cursor_slice(fields, cursor_varint(fields));
}

/* NULL for the empty string. */
static inline const char *unpack_optional_string(Cursor *fields)
{
    const char *text = cursor_string(fields);
    return text && *text ? text : NULL;
}

/* The number if it is below `limit`. Otherwise the cursor fails, and this is 0. */
static inline uint32_t checked_index(Cursor *fields, uint64_t number, size_t limit)
{
    fields->failed |= number >= limit;
    return fields->failed ? 0 : number;
}

static inline uint32_t unpack_index(Cursor *fields, size_t limit)
{
    return checked_index(fields, cursor_varint(fields), limit);
}

/* A number of items that are still to come, each of which takes a byte at least. */
static inline uint32_t unpack_count(Cursor *fields)
{
    return unpack_index(fields, cursor_left(fields));
}

static inline uint32_t unpack_step(Cursor *fields, uint32_t *last, size_t limit)
{
    uint64_t step = cursor_varint(fields);
    *last = checked_index(fields, step % 2 ? *last - step / 2 - 1 : *last + step / 2, limit);
    return *last;
}

static inline bool fail_damaged(GError **error)
{
    return fail(error, ERROR_CORRUPT, "a profile or a function's code in the store is damaged");
}
