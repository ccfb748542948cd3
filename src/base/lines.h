/* The lines of a file that people edit. */
#pragma once

#include "base/error.h"

/*
 * Without their ends (LF, CRLF or CR), surrounding blanks or a byte-order mark; a no-break space
 * is a space. Line N is element N - 1. ERROR_LIMIT past 4 MB.
 */
GStrv lines_read(const char *path, GError **error);
