/* Streams the lines of a text file that may be large, or still growing, in constant memory. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    int fd;
    char *buffer;
    size_t start, end;   /* of what is in the buffer and not yet given out */
    uint64_t position;   /* in the file, of `start` */
    uint64_t line_at;    /* in the file, of the line that was last given out */
    bool is_skipping;    /* the rest of a line that is too long */
    bool may_have_marks; /* colour codes or no-break spaces, in the buffer */
    int error_number;
} LineReader;

/* `position` must be 0 for a pipe. The descriptor's own position is left alone where it has one. */
LineReader line_reader_at(int fd, uint64_t position);
void line_reader_clear(LineReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineReader, line_reader_clear)

/*
 * The next line, without colour codes or blanks at its ends, to be changed at will until the next
 * call; NULL when there is none for now. A last line without its newline is given only if
 * `is_over`. Lines are cut at 64 KiB.
 */
char *line_reader_next(LineReader *reader, bool is_over);

/* Fails if reading did. */
bool line_reader_check(const LineReader *reader, GError **error);

/* Takes a hex number, with or without "0x", from the front of `*text`. */
bool take_hex(char **text, uint64_t *value);

/* Takes `prefix` from the front of `*text`, if it is there. */
static inline bool take_prefix(char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (**text != *prefix || strncmp(*text, prefix, length) != 0)
        return false;
    *text += length;
    return true;
}
