/* Whole-buffer compression, over zlib and libbz2. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef enum { FRAMING_ZLIB, FRAMING_GZIP } Framing;

bool is_gzip(GBytes *content);

/* `level` is zlib's, from 1 to 9. Equal input gives equal output. */
GBytes *deflate_bytes(const void *data, size_t size, Framing framing, int level);

/*
 * Inflates a zlib or gzip stream; ERROR_LIMIT past `limit` bytes. A stream that ends early gives
 * what it has and sets `is_cut`.
 */
GBytes *inflate_bytes(GBytes *content, size_t limit, bool *is_cut, GError **error);

/* Fills `buffer` from the start of a zlib or gzip stream as far as it can; returns the size. */
size_t inflate_start(GBytes *content, void *buffer, size_t size);

/* One stream at level 9. */
GBytes *bzip2_compress(const void *data, size_t size);
GBytes *bzip2_decompress(const void *data, size_t size, size_t limit, GError **error);
