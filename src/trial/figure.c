#include "trial/figure.h"

#include <math.h>

#define GROUPED "[1-9]\\d{0,2}(?:[,_']\\d{3})+(?:\\.\\d+)?(?!\\d)"
#define PLAIN "(?:\\d+(?:[.,]\\d+)?|\\.\\d+)(?:[eE][-+]?\\d+)?"
#define NUMBER "(?:" GROUPED "|" PLAIN ")"
/* Not the 99 of "p99" or of "99%". */
#define FREE_NUMBER "(?<![\\w.,])(?>" NUMBER ")(?!%|th\\b)"

static const struct {
    const char *pattern;
    double factor;
} units[] = {
    {"^ ?(ns|nsecs?|nanoseconds?)\\b", 1e-6},
    {"^ ?(us|µs|μs|usecs?|microseconds?)\\b", 1e-3},
    {"^ ?(ms|msecs?|milliseconds?)\\b", 1},
    {"^ ?(s|secs?|seconds?)\\b", 1e3},
    {"^ ?(m|mins?|minutes?)\\b", 6e4},
    {"^ ?[kK]i?B\\b", 1 << 10},
    {"^ ?Mi?B\\b", 1 << 20},
    {"^ ?Gi?B\\b", 1 << 30},
    {"^ ?[kK]\\b", 1e3},
    {"^ ?M\\b", 1e6},
    {"^ ?G\\b", 1e9},
};

enum { LONGEST_UNIT = 16, LONGEST_NUMBER = 64 };

GRegex *figure_pattern_new(const char *expression, GError **error)
{
    g_autoptr(GError) cause = NULL;
    GRegex *pattern = g_regex_new(expression, G_REGEX_RAW | G_REGEX_MULTILINE, 0, &cause);
    if (!pattern)
        set_error(error, ERROR_USAGE, "'%s' is not a regular expression (%s)", expression,
                  cause->message);
    return pattern;
}

typedef struct {
    int start, end;
} Span;

/* The last match of `expression`, or of its group, within a part of the text. */
static bool find_last(const char *expression, const char *text, Span within, Span *found)
{
    g_autoptr(GRegex) pattern = g_regex_new(expression, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match_full(pattern, text + within.start, within.end - within.start, 0, 0, &match, NULL);
    bool any = g_match_info_matches(match);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_match_info_fetch_pos(match, g_regex_get_capture_count(pattern), &found->start,
                               &found->end);
        *found = (Span){found->start + within.start, found->end + within.start};
    }
    return any;
}

static Span word_around(const char *text, Span part)
{
    while (part.start > 0 && strchr("0123456789.,_'", text[part.start - 1]))
        part.start--;
    part.end += (int)strspn(text + part.end, "0123456789.,_'");
    return part;
}

/* `([\d.]+) req/s` takes the 234.5 of 1,234.5. One that names the comma itself is reading CSV. */
static Span widen_to_thousands(const GMatchInfo *match, const char *text, Span number)
{
    g_autofree char *whole = g_match_info_fetch(match, 0);
    Span word = word_around(text, number);
    Span grouped = {0};
    bool is_part = !strchr(whole, ',') && find_last("^" GROUPED, text, word, &grouped) &&
                   grouped.end >= number.end;
    return is_part ? grouped : number;
}

static bool find_number(const GMatchInfo *match, const char *text, Span *number)
{
    Span part;
    for (int group = 1; group < g_match_info_get_match_count(match); group++) {
        if (g_match_info_fetch_pos(match, group, &part.start, &part.end) && part.start >= 0 &&
            find_last("^\\s*\\+?(" NUMBER ")", text, part, number)) {
            *number = widen_to_thousands(match, text, *number);
            return true;
        }
    }
    g_match_info_fetch_pos(match, 0, &part.start, &part.end);
    if (find_last(FREE_NUMBER, text, part, number)) {
        *number = widen_to_thousands(match, text, *number);
        return true;
    }
    Span after = {part.end, part.end + (int)strnlen(text + part.end, LONGEST_NUMBER)};
    Span before = {MAX(part.start - LONGEST_NUMBER, 0), part.start};
    return find_last("^[ \\t:=\"]*(" NUMBER ")", text, after, number) ||
           find_last("(?<![\\w.,])(" NUMBER ")[kKMG]?[ \\t]*\\z", text, before, number);
}

static double parse_number(const char *text, Span number)
{
    g_autoptr(GString) digits = g_string_new_len(text + number.start, number.end - number.start);
    bool is_grouped = g_regex_match_simple("^" GROUPED "$", digits->str, G_REGEX_RAW, 0);
    g_string_replace(digits, ",", is_grouped ? "" : ".", 0);
    g_string_replace(digits, "_", "", 0);
    g_string_replace(digits, "'", "", 0);
    double value = g_ascii_strtod(digits->str, NULL);

    g_autofree char *rest = g_strndup(text + number.end, LONGEST_UNIT);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_regex_match_simple(units[i].pattern, rest, G_REGEX_RAW, 0))
            return value * units[i].factor;
    }
    return value;
}

double figure_read(const GRegex *pattern, const char *text)
{
    double log_sum = 0;
    double last = NAN;
    size_t count = 0;
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        Span number = {0};
        if (!find_number(match, text, &number))
            continue;
        last = parse_number(text, number);
        log_sum += log(last);
        count++;
    }
    return count > 1 ? exp(log_sum / (double)count) : last;
}

bool figure_is_rate(const GRegex *pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = NULL;
    int start;
    int end;
    if (!g_regex_match(pattern, text, 0, &match) || !g_match_info_fetch_pos(match, 0, &start, &end))
        return false;
    g_autofree char *matched = g_strndup(text + start, end - start);
    g_autofree char *rest = g_strndup(text + end, LONGEST_UNIT);
    GRegexCompileFlags flags = G_REGEX_RAW | G_REGEX_CASELESS;
    return g_regex_match_simple("/s(ec(ond)?)?\\b|per sec|\\b[tqr]ps\\b|throughput|bandwidth",
                                matched, flags, 0) ||
           g_regex_match_simple("^ ?([a-z]*/s(ec)?|[tqr]ps)\\b(?![:=])", rest, flags, 0);
}
