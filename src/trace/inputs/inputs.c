#include "trace/inputs/inputs.h"

#include "base/lines.h"
#include "trace/inputs/numbers.h"

enum { MAX_FILE_BYTES = 16 << 20 };

static void clear_row(void *row)
{
    g_array_unref(((InputRow *)row)->parameters);
}

static GArray *rows_new(void)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(InputRow));
    g_array_set_clear_func(rows, clear_row);
    return rows;
}

GArray *inputs_one_empty(void)
{
    InputRow row = {.parameters = parameters_new()};
    return g_array_append_val(rows_new(), row);
}

/* `separator` is zero if the values are to stay as they are. */
static bool take_column(GArray *rows, const Parameter *wanted, char separator,
                        const InputsOptions *options, GError **error)
{
    bool is_words = g_str_has_suffix(wanted->value, "...}");
    bool has_noted = false;
    for (size_t i = 0; i < rows->len; i++) {
        InputRow *row = &g_array_index(rows, InputRow, i);
        const char *cell = parameters_get(row->parameters, wanted->name);
        if ((!cell || !*cell) && !is_words)
            return fail(error, ERROR_CORRUPT, "line %zu has no value for %s", row->line,
                        wanted->value);
        g_autofree char *value = separator && !is_words ? number_from_cell(cell, separator, error)
                                                        : g_strdup(cell ? cell : "");
        if (!value) {
            g_prefix_error(error, "line %zu, column %s: ", row->line, wanted->name);
            return false;
        }
        if (cell && !g_str_equal(cell, value) && !has_noted) {
            monitor_note(options->monitor,
                         "%s: in column %s, %s is read as %s; --literal keeps the spelling",
                         options->name, wanted->name, cell, value);
            has_noted = true;
        }
        parameters_set(row->parameters, wanted->name, value);
    }
    return true;
}

/* Neither is an error: "auto" may stand among counts, and a file's name need not be UTF-8. */
static void warn_of_odd_cells(const GArray *rows, const char *name, const InputsOptions *options)
{
    size_t numbers = 0;
    size_t text_line = 0;
    size_t bytes_line = 0;
    for (size_t i = rows->len; i-- > 0;) {
        const InputRow *row = &g_array_index(rows, InputRow, i);
        const char *cell = parameters_get(row->parameters, name);
        if (parameter_is_number(cell))
            numbers++;
        else
            text_line = row->line;
        if (!g_utf8_validate(cell, -1, NULL))
            bytes_line = row->line;
    }
    if (text_line && 2 * numbers > rows->len)
        monitor_warn(options->monitor, "%s: line %zu has text among the numbers of column %s",
                     options->name, text_line, name);
    if (bytes_line)
        monitor_warn(options->monitor,
                     "%s: line %zu, column %s is not UTF-8, and the command gets its bytes as they "
                     "are; from a spreadsheet, save it as CSV UTF-8",
                     options->name, bytes_line, name);
}

static bool check_no_total(const InputRow *last, GError **error)
{
    for (size_t i = 0; i < last->parameters->len; i++) {
        const char *value = g_array_index(last->parameters, Parameter, i).value;
        if (g_regex_match_simple("^(grand )?totals?:?$", value, G_REGEX_RAW | G_REGEX_CASELESS, 0))
            return fail(error, ERROR_CORRUPT,
                        "line %zu looks like a row of totals; remove it, or give --literal",
                        last->line);
    }
    return true;
}

static bool parse(GArray *rows, const char *text, const InputsOptions *options, GError **error)
{
    char separator = '\0';
    bool is_json_or_empty = g_regex_match_simple(
        "\\A(\\s*+(//|" CODE_FENCE ").*+)*+\\s*+([[{]|\\z)", text, G_REGEX_RAW, 0);
    if (is_json_or_empty ? !rows_from_json_lines(rows, text, options->is_literal, error)
                         : !rows_from_csv(rows, text, options->wanted, &separator, error))
        return false;
    if (rows->len == 0)
        return fail(error, ERROR_CORRUPT, "it has no inputs");
    if (options->is_literal)
        separator = '\0';
    if (separator && !check_no_total(&g_array_index(rows, InputRow, rows->len - 1), error))
        return false;
    for (size_t i = 0; i < options->wanted->len; i++) {
        const Parameter *wanted = &g_array_index(options->wanted, Parameter, i);
        if (!take_column(rows, wanted, separator, options, error))
            return false;
        if (!options->is_literal)
            warn_of_odd_cells(rows, wanted->name, options);
    }
    return true;
}

GArray *inputs_parse(const char *text, const InputsOptions *options, GError **error)
{
    g_autoptr(GArray) rows = rows_new();
    if (parse(rows, text, options, error))
        return g_steal_pointer(&rows);
    g_prefix_error(error, "%s: ", options->name);
    return NULL;
}

GArray *inputs_read(const InputsOptions *options, GError **error)
{
    g_autofree char *text = lines_read_text(options->name, MAX_FILE_BYTES, error);
    return text ? inputs_parse(text, options, error) : NULL;
}
