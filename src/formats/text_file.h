/* The text of a file in a text format, as people save it: gzipped or not, in UTF-8 or UTF-16. */
#pragma once

#include "base/error.h"

/* As UTF-8 without a byte-order mark. `is_cut` is set for a gzip stream that ends early. */
GBytes *text_file_decode(GBytes *content, bool *is_cut, GError **error);

enum { TEXT_FILE_START_BYTES = 1 << 18 };

/* The start of that as a string, for telling formats apart. NULL for NULL, or what is not text. */
char *text_file_start(GBytes *content);
