#include "formats/folded/line.h"

#include <glib.h>
#include <math.h>

enum { MAX_COUNT_LENGTH = 40 };

typedef struct {
    const char *start;
    const char *end;
} Span;

static bool is_one_of(char byte, const char *set)
{
    return byte != '\0' && strchr(set, byte);
}

static Span trim(Span span, const char *leading, const char *trailing)
{
    while (span.start < span.end && is_one_of(*span.start, leading))
        span.start++;
    while (span.start < span.end && is_one_of(span.end[-1], trailing))
        span.end--;
    return span;
}

static bool unquote(Span *span)
{
    if (span->end - span->start < 2 || *span->start != '"' || span->end[-1] != '"')
        return false;
    span->start++;
    span->end--;
    return true;
}

static LineKind parse_count(Span span, FoldedLine *line)
{
    char text[MAX_COUNT_LENGTH + 1] = {0};
    if (span.start == span.end || span.end - span.start > MAX_COUNT_LENGTH)
        return LINE_WITHOUT_COUNT;
    memcpy(text, span.start, span.end - span.start);
    if (g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, &line->whole, NULL))
        return LINE_STACK;
    char *end;
    double value = g_ascii_strtod(text, &end);
    if (*end != '\0')
        return LINE_WITHOUT_COUNT;
    if (value < 0 || value >= (double)UINT64_MAX)
        return LINE_BAD_COUNT;
    line->whole = (uint64_t)value;
    line->fraction = value - floor(value);
    return LINE_STACK;
}

static bool ends_in_count(Span span)
{
    Span rest = trim(span, "", "0123456789.,");
    return rest.end < span.end && rest.end > rest.start && is_one_of(rest.end[-1], " \t") &&
           g_ascii_isdigit(*rest.end);
}

static LineKind split(Span span, bool has_semicolon_columns, FoldedLine *line)
{
    bool count_is_quoted = span.end[-1] == '"';
    Span count = {.end = span.end - count_is_quoted};
    count.start = trim((Span){span.start, count.end}, "", "0123456789.eE+-").end;
    Span stack = {span.start, count.start};
    if (count_is_quoted && (stack.end == stack.start || *--stack.end != '"'))
        return LINE_WITHOUT_COUNT;
    line->stack = stack.start;
    if (stack.end == stack.start) {
        LineKind kind = parse_count(count, line);
        return kind == LINE_STACK ? LINE_BARE_COUNT : LINE_WITHOUT_COUNT;
    }

    char separator = *--stack.end;
    if (separator == ',' && ends_in_count(stack))
        return LINE_BAD_COUNT;
    stack = trim(stack, "", " \t,");
    line->is_quoted |= unquote(&stack);
    if (!is_one_of(separator, line->is_quoted || has_semicolon_columns ? " \t,;" : " \t,"))
        return LINE_WITHOUT_COUNT;
    line->is_delimited = line->is_quoted || separator != ' ';
    line->stack = stack.start;
    line->length = stack.end - stack.start;
    return parse_count(count, line);
}

LineKind folded_line_parse(const char *text, size_t length, bool has_semicolon_columns,
                           FoldedLine *line)
{
    *line = (FoldedLine){0};
    /* A spreadsheet leaves separators after its last column, and quotes a line with a comma. */
    Span span = trim((Span){text, text + length}, " \t", " \t,;");
    bool is_comment = span.start < span.end && *span.start == '#' &&
                      (span.start + 1 == span.end || is_one_of(span.start[1], " \t#") ||
                       !memchr(span.start, ';', span.end - span.start));
    if (span.start == span.end || is_comment)
        return LINE_BLANK;
    LineKind kind = split(span, has_semicolon_columns, line);
    if (kind == LINE_BARE_COUNT && span.start > text)
        return LINE_STACK;
    if (kind != LINE_WITHOUT_COUNT || !unquote(&span) || span.start == span.end)
        return kind;
    line->is_quoted = true;
    return split(span, has_semicolon_columns, line);
}

size_t folded_line_before_second_count(const FoldedLine *line)
{
    Span stack = {line->stack, line->stack + line->length};
    if (line->is_delimited || !ends_in_count(stack))
        return 0;
    return trim(trim(stack, "", "0123456789.,"), "", " \t").end - stack.start;
}
