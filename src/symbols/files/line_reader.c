#include "symbols/files/line_reader.h"

#include "base/lines.h"

#include <errno.h>
#include <unistd.h>

#define ESCAPE "\033["

enum { CAPACITY = 1 << 16, MAX_HEX_DIGITS = 16 };

LineReader line_reader_at(int fd, uint64_t position)
{
    return (LineReader){fd, g_malloc(CAPACITY + 1), .position = position};
}

void line_reader_clear(LineReader *reader)
{
    g_clear_pointer(&reader->buffer, g_free);
}

/* A carriage return at the very end is looked at again with the bytes that follow it. */
static void end_lines_at_lone_returns(char *text, size_t size)
{
    const char *end = text + size;
    for (char *at = text; (at = memchr(at, '\r', end - at)) && at + 1 < end; at++) {
        if (at[1] != '\n')
            *at = '\n';
    }
}

static bool refill(LineReader *reader)
{
    size_t kept = reader->end - reader->start;
    memmove(reader->buffer, reader->buffer + reader->start, kept);
    reader->start = 0;
    char *space = reader->buffer + kept;
    ssize_t got =
        TEMP_FAILURE_RETRY(pread(reader->fd, space, CAPACITY - kept, reader->position + kept));
    if (got < 0 && errno == ESPIPE)
        got = TEMP_FAILURE_RETRY(read(reader->fd, space, CAPACITY - kept));
    if (got < 0 && errno != EAGAIN)
        reader->error_number = errno;
    reader->end = kept + MAX(got, 0);
    end_lines_at_lone_returns(reader->buffer, reader->end);
    reader->may_have_marks = memchr(reader->buffer, ESCAPE[0], reader->end) ||
                             memchr(reader->buffer, NO_BREAK_SPACE[0], reader->end);
    return got > 0;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

/*
 * Drops colour codes, which PyPy writes to a terminal, and makes spaces of no-break ones, which
 * come of pasting from a page. Returns the new length.
 */
static size_t make_plain(char *line)
{
    char *to = line;
    for (char *from = line; *from;) {
        if (take_prefix(&from, ESCAPE)) {
            from += strspn(from, G_CSET_DIGITS ";");
            from += g_ascii_isalpha(*from);
        } else {
            *to++ = take_prefix(&from, NO_BREAK_SPACE) ? ' ' : *from++;
        }
    }
    return to - line;
}

/* Gives out the next `length` bytes, and moves past `used`. */
static char *take_line(LineReader *reader, size_t length, size_t used)
{
    char *line = reader->buffer + reader->start;
    reader->line_at = reader->position;
    reader->start += used;
    reader->position += used;
    line[length] = '\0';
    if (reader->may_have_marks)
        length = make_plain(line);
    while (length > 0 && is_blank(line[length - 1]))
        length--;
    line[length] = '\0';
    take_prefix(&line, BYTE_ORDER_MARK);
    while (is_blank(*line))
        line++;
    return line;
}

char *line_reader_next(LineReader *reader, bool is_over)
{
    for (;;) {
        size_t left = reader->end - reader->start;
        const char *start = reader->buffer + reader->start;
        const char *newline = memchr(start, '\n', left);
        if (!newline && left < CAPACITY) {
            if (refill(reader))
                continue;
            if (left == 0 || !is_over)
                return NULL;
        }
        bool was_skipping = reader->is_skipping;
        reader->is_skipping = !newline;
        size_t length = newline ? (size_t)(newline - start) : left;
        char *line = take_line(reader, length, newline ? length + 1 : length);
        if (!was_skipping)
            return line;
    }
}

bool line_reader_check(const LineReader *reader, GError **error)
{
    errno = reader->error_number;
    return errno == 0 || fail_errno(error, "cannot read it");
}

/* By table, since the processor cannot predict which digits of an address are letters. */
static inline int hex_value(char digit)
{
    static const uint8_t VALUES_PLUS_ONE[UINT8_MAX + 1] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['a'] = 11,
        12,        13, 14, 15, 16, ['A'] = 11, 12, 13, 14, 15, 16};
    return VALUES_PLUS_ONE[(guchar)digit] - 1;
}

bool take_hex(char **text, uint64_t *value)
{
    char *digits = *text;
    if (digits[0] == '0' && (digits[1] == 'x' || digits[1] == 'X'))
        digits += 2;
    uint64_t number = 0;
    size_t count = 0;
    for (int digit; (digit = hex_value(digits[count])) >= 0; count++)
        number = number << 4 | digit;
    if (count == 0 || count > MAX_HEX_DIGITS)
        return false;
    *text = digits + count;
    *value = number;
    return true;
}
