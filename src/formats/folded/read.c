#include "base/cursor.h"
#include "formats/folded/counts.h"
#include "formats/folded/line.h"
#include "formats/format.h"
#include "formats/text_file.h"
#include "profile/fraction.h"

#include <math.h>

enum {
    MAX_DEPTH = 1000 * 1000,
    MAX_TITLE_LINES = 20,
    SNIFFED_LINES = 50,
};

typedef struct {
    Cursor cursor;
    char line_end;
    bool has_semicolon_columns;
    size_t number;
    bool has_begun;     /* a stack has come, so no title can */
    bool is_unfinished; /* the line has no end */
} Lines;

/* What a first look at all the lines finds. */
typedef struct {
    size_t stacks;
    size_t titles;
    double smallest; /* of the counts above zero */
    double sum;
    size_t total_line; /* a last row that only adds up the others, or 0 */
    bool has_fractions;
    bool is_cut;
} Survey;

/* A spreadsheet that separates columns by semicolons quotes the stacks that hold one. */
static bool has_quoted_first_column(const uint8_t *text, size_t size)
{
    const uint8_t *end = memmem(text, size, "\";", 2);
    return end && end + 2 < text + size && g_ascii_isdigit(end[2]);
}

static Lines lines_of(const char *text, size_t size)
{
    Cursor cursor = cursor_over(text, size);
    return (Lines){
        .cursor = cursor,
        .line_end = memchr(cursor.data, '\n', cursor.size) ? '\n' : '\r',
        .has_semicolon_columns = has_quoted_first_column(cursor.data, cursor.size),
    };
}

static bool next_line(Lines *lines, FoldedLine *line, LineKind *kind)
{
    size_t left = cursor_left(&lines->cursor);
    if (left == 0)
        return false;
    const char *start = (const char *)lines->cursor.data + lines->cursor.position;
    const char *end = memchr(start, lines->line_end, left);
    size_t length = end ? (size_t)(end - start) : left;
    cursor_skip(&lines->cursor, length + (end != NULL));
    lines->number++;
    lines->is_unfinished = !end;
    while (length > 0 && start[length - 1] == '\r')
        length--;
    *kind = memchr(start, '\0', length)
                ? LINE_WITHOUT_COUNT
                : folded_line_parse(start, length, lines->has_semicolon_columns, line);
    if (*kind == LINE_BARE_COUNT)
        *kind = lines->has_begun && !lines->is_unfinished ? LINE_STACK : LINE_WITHOUT_COUNT;
    lines->has_begun |= *kind == LINE_STACK;
    return true;
}

static void survey_stack(Survey *survey, const FoldedLine *line, size_t number)
{
    double count = (double)line->whole + line->fraction;
    bool is_total = line->length == strlen("total") &&
                    g_ascii_strncasecmp(line->stack, "total", line->length) == 0 &&
                    survey->stacks > 1 && fabs(count - survey->sum) <= 1e-9 * count;
    survey->total_line = is_total ? number : 0;
    survey->stacks++;
    survey->sum += count;
    survey->has_fractions |= line->fraction > 0;
    if (count > 0 && (count < survey->smallest || survey->smallest == 0))
        survey->smallest = count;
}

static bool survey_lines(Lines lines, Survey *survey, GError **error)
{
    FoldedLine line;
    for (LineKind kind; next_line(&lines, &line, &kind);) {
        if (kind == LINE_STACK) {
            survey_stack(survey, &line, lines.number);
        } else if (kind == LINE_BAD_COUNT) {
            return fail(error, ERROR_CORRUPT,
                        "line %zu: the count is negative, too large or has a comma in it; "
                        "write it as 1234 or 12.5",
                        lines.number);
        } else if (kind == LINE_BLANK) {
            continue;
        } else if (survey->stacks == 0 && survey->titles < MAX_TITLE_LINES) {
            survey->titles++;
        } else if (lines.is_unfinished) {
            survey->is_cut = true;
        } else {
            return fail(error, ERROR_CORRUPT,
                        "line %zu does not end in a count; a folded stack looks like "
                        "'main;work 41'",
                        lines.number);
        }
    }
    return true;
}

/* As in "sort pass", where a number may well follow. */
static bool is_several_words(const char *leaf)
{
    return strchr(leaf, ' ') && !strpbrk(leaf, "()<>");
}

/*
 * difffolded.pl gives each stack once, with two counts. A leaf such as "worker 3" or "a.py line 12"
 * looks the same, but then some line lacks the number, or the rest is not unique or reads as words.
 */
static bool has_two_columns(Lines lines)
{
    g_autoptr(GHashTable) stacks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t of_words = 0;
    bool has_callers = false;
    FoldedLine line;
    for (LineKind kind; next_line(&lines, &line, &kind);) {
        if (kind != LINE_STACK)
            continue;
        size_t length = folded_line_before_second_count(&line);
        if (length == 0)
            return false;
        char *stack = g_strndup(line.stack, length);
        const char *leaf = strrchr(stack, ';');
        has_callers |= leaf != NULL;
        of_words += is_several_words(leaf ? leaf + 1 : stack);
        if (!g_hash_table_add(stacks, stack))
            return false;
    }
    size_t count = g_hash_table_size(stacks);
    return has_callers && count > 1 && of_words < count;
}

/* Fills `stack`, leaf first. `text` is scratch space. */
static bool locate_frames(Profile *profile, const FoldedLine *line, GString *text, GArray *stack)
{
    g_string_truncate(text, 0);
    g_string_append_len(text, line->stack, line->length);
    if (line->is_quoted)
        g_string_replace(text, "\"\"", "\"", 0);
    g_array_set_size(stack, 0);
    for (char *end = text->str + text->len; end > text->str && stack->len <= MAX_DEPTH;) {
        char *separator = memrchr(text->str, ';', end - text->str);
        *end = '\0';
        Frame frame = {g_strstrip(separator ? separator + 1 : text->str)};
        end = separator ? separator : text->str;
        if (*frame.function == '\0')
            continue;
        LocationId location = profile_add_named_location(profile, 0, &frame, 1);
        g_array_append_val(stack, location);
    }
    return stack->len <= MAX_DEPTH;
}

static uint64_t in_parts(const FoldedLine *line, uint64_t parts)
{
    if (line->whole > UINT64_MAX / parts)
        return UINT64_MAX;
    return saturating_add(line->whole * parts, llround(line->fraction * (double)parts));
}

static Profile *read_stacks(Lines lines, const Survey *survey, GError **error)
{
    const Fraction unit =
        survey->has_fractions ? fraction_for(survey->smallest) : (Fraction){"samples", 1};
    g_autoptr(Profile) profile = profile_new();
    profile_add_module(profile, &(Module){MODULE_NAMED});
    profile_add_metric(profile, &(Metric){unit.name, "count", .without_count = true});
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(LocationId));
    FoldedLine line;
    for (LineKind kind; next_line(&lines, &line, &kind);) {
        if (kind != LINE_STACK || lines.number == survey->total_line)
            continue;
        if (!locate_frames(profile, &line, text, stack)) {
            set_error(error, ERROR_LIMIT, "line %zu has more than the limit of %d frames",
                      lines.number, MAX_DEPTH);
            return NULL;
        }
        Sample sample = {
            .stack = profile_add_stack(profile, (const LocationId *)stack->data, stack->len),
            .value = in_parts(&line, unit.parts),
        };
        profile_add_sample(profile, &sample);
    }
    if (!survey->has_fractions)
        folded_infer_counts(profile);
    return g_steal_pointer(&profile);
}

static Profile *read_folded(const Source *source, GError **error)
{
    Survey survey = {0};
    g_autoptr(GBytes) text = text_file_decode(source->bytes, &survey.is_cut, error);
    if (!text)
        return NULL;
    Lines lines = lines_of(g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    /* A stream that was cut may have lost digits of its last count. */
    while (survey.is_cut && lines.cursor.size > lines.cursor.position &&
           lines.cursor.data[lines.cursor.size - 1] != (uint8_t)lines.line_end)
        lines.cursor.size--;
    if (!survey_lines(lines, &survey, error))
        return NULL;
    if (has_two_columns(lines)) {
        set_error(
            error, ERROR_UNSUPPORTED,
            "every line has two counts; give the two profiles to `perfsmith diff` instead, or, "
            "if the first number belongs to the name, put a semicolon after it");
        return NULL;
    }
    if (survey.titles > 0)
        monitor_warn(source->monitor, "%s: skipped %zu line%s with no count above the first stack",
                     source->name, survey.titles, survey.titles == 1 ? "" : "s");
    if (survey.is_cut)
        monitor_warn(source->monitor, "%s is cut short; using its whole lines", source->name);
    return read_stacks(lines, &survey, error);
}

/* Text in which, titles aside, most of the first lines end in a count. */
static bool recognises_folded(const Source *source)
{
    g_autofree char *start = text_file_start(source->bytes);
    if (!start)
        return false;
    Lines lines = lines_of(start, strlen(start));
    /* One very deep stack can fill all that is looked at. */
    if (lines.cursor.size == TEXT_FILE_START_BYTES && !strchr(start, lines.line_end))
        return strchr(start, ';') && start[0] != '{';
    size_t stacks = 0;
    size_t others = 0;
    size_t titles = 0;
    FoldedLine line;
    for (LineKind kind; stacks + others < SNIFFED_LINES && next_line(&lines, &line, &kind);) {
        /* An empty stack says nothing either way: a column of numbers is no profile. */
        if (kind == LINE_STACK && line.length == 0)
            continue;
        stacks += kind == LINE_STACK || kind == LINE_BAD_COUNT;
        if (kind == LINE_WITHOUT_COUNT)
            *(stacks > 0 ? &others : &titles) += 1;
    }
    return stacks > 0 && stacks >= others && titles <= MAX_TITLE_LINES;
}

static const Reader folded_reader = {
    .name = "folded",
    .is_last_resort = true,
    .recognises = recognises_folded,
    .read = read_folded,
};
REGISTER_READER(folded_reader);
