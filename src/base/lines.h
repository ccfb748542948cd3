/* Text that people edit, and what their editors add to it. Nothing else repairs such text. */
#pragma once

#include "base/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

/* How many of the first bytes are a byte-order mark. */
size_t lines_mark_size(const void *text, size_t size);

/*
 * The text with LF for every line end, spaces for no-break ones, and no byte-order marks.
 * ERROR_CORRUPT if it has a NUL, as UTF-16 does; `name` is for that message.
 */
char *lines_plain_text(GBytes *content, const char *name, GError **error);

/* The same for a file or a pipe. ERROR_LIMIT past `limit` bytes. */
char *lines_read_text(const char *path, size_t limit, GError **error);

/* Its lines, without surrounding blanks. Line N is element N - 1. ERROR_LIMIT past 4 MB. */
GStrv lines_read(const char *path, GError **error);
