/*
 * The bounds-checked reader for all outside bytes. A read past the end gives zero (or NULL), sets
 * `failed` and leaves the position where it was; every later read fails too. So a parser reads a
 * whole record and checks once. The bytes need no alignment and stay the caller's.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
    size_t position;
    bool swap; /* the bytes are in the other byte order than this machine's */
    bool failed;
} Cursor;

static inline Cursor cursor_over(const void *data, size_t size)
{
    return (Cursor){.data = data ? data : "", .size = size};
}

static inline size_t cursor_left(const Cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->position;
}

/* The next `size` bytes, in place. */
static inline const uint8_t *cursor_take(Cursor *cursor, uint64_t size)
{
    if (__builtin_expect(cursor->failed || size > cursor->size - cursor->position, 0)) {
        cursor->failed = true;
        return NULL;
    }
    const uint8_t *bytes = cursor->data + cursor->position;
    cursor->position += size;
    return bytes;
}

/* The next `count` items of `item_size` bytes, in place; safe against overflow. */
static inline const uint8_t *cursor_take_array(Cursor *cursor, uint64_t count, size_t item_size)
{
    uint64_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = UINT64_MAX;
    return cursor_take(cursor, size);
}

static inline bool cursor_skip(Cursor *cursor, uint64_t size)
{
    return cursor_take(cursor, size) != NULL;
}

static inline bool cursor_seek(Cursor *cursor, uint64_t position)
{
    if (position > cursor->size)
        cursor->failed = true;
    if (!cursor->failed)
        cursor->position = position;
    return !cursor->failed;
}

/* A cursor over the next `size` bytes, in the same byte order; failed if they are not there. */
static inline Cursor cursor_slice(Cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    Cursor slice = cursor_over(bytes, bytes ? size : 0);
    slice.swap = cursor->swap;
    slice.failed = !bytes;
    return slice;
}

static inline void cursor_copy(Cursor *cursor, void *into, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(into, bytes, size);
    else
        memset(into, 0, size);
}

static inline uint8_t cursor_u8(Cursor *cursor)
{
    const uint8_t *byte = cursor_take(cursor, 1);
    return byte ? *byte : 0;
}

static inline uint16_t cursor_u16(Cursor *cursor)
{
    uint16_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(Cursor *cursor)
{
    uint32_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(Cursor *cursor)
{
    uint64_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swap ? __builtin_bswap64(value) : value;
}

/* An unsigned LEB128 number; fails on one of more than ten bytes. */
static inline uint64_t cursor_varint(Cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

/* The bytes before the next `end` byte, in place and not terminated; moves past that byte. */
static inline const char *cursor_until(Cursor *cursor, char end, size_t *length)
{
    const uint8_t *start = cursor->data + cursor->position;
    const uint8_t *found = memchr(start, end, cursor_left(cursor));
    *length = found ? (size_t)(found - start) : 0;
    return (const char *)cursor_take(cursor, found ? *length + 1 : UINT64_MAX);
}

/* A NUL-terminated string, in place. */
static inline const char *cursor_string(Cursor *cursor)
{
    size_t length;
    return cursor_until(cursor, '\0', &length);
}
