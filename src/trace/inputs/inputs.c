#include "trace/inputs/inputs.h"

#include "base/file.h"
#include "trace/inputs/cells.h"

#include <fcntl.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

enum { MAX_FILE_BYTES = 16 << 20 };

/* With one kind of line end and of space, and no byte-order mark. */
static char *plain_text(const char *bytes, size_t size)
{
    g_autofree char *text = g_strndup(bytes, size);
    GString *out = g_string_sized_new(size);
    for (const char *at = text; *at;) {
        if (g_str_has_prefix(at, BYTE_ORDER_MARK)) {
            at += strlen(BYTE_ORDER_MARK);
        } else if (g_str_has_prefix(at, NO_BREAK_SPACE)) {
            g_string_append_c(out, ' ');
            at += strlen(NO_BREAK_SPACE);
        } else {
            g_string_append_c(out, *at == '\r' ? '\n' : *at);
            at += at[0] == '\r' && at[1] == '\n' ? 2 : 1;
        }
    }
    return g_string_free(out, FALSE);
}

static bool is_json(const char *text)
{
    return g_regex_match_simple("\\A(\\s*+(//|```).*+)*+\\s*+[[{]", text, G_REGEX_RAW, 0);
}

/* `separator` is zero if the values are to stay as they are. */
static bool check_column(GArray *rows, const Parameter *wanted, char separator,
                         const InputsOptions *options, GError **error)
{
    bool may_be_empty = g_str_has_suffix(wanted->value, "...}");
    bool has_noted = false;
    for (size_t i = 0; i < rows->len; i++) {
        InputRow *row = &g_array_index(rows, InputRow, i);
        const char *cell = parameters_get(row->parameters, wanted->name);
        if ((!cell || !*cell) && !may_be_empty)
            return fail(error, ERROR_CORRUPT, "line %zu has no value for %s", row->line,
                        wanted->value);
        g_autofree char *value = separator && !may_be_empty
                                     ? cell_plain_number(cell, separator, error)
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

/* A row of units or a spreadsheet's error looks like this; but so does "auto" among counts. */
static void warn_of_stray_text(const GArray *rows, const char *name, const InputsOptions *options)
{
    size_t numbers = 0;
    const InputRow *stray = NULL;
    for (size_t i = 0; i < rows->len; i++) {
        const InputRow *row = &g_array_index(rows, InputRow, i);
        if (parameter_is_number(parameters_get(row->parameters, name)))
            numbers++;
        else if (!stray)
            stray = row;
    }
    if (stray && 2 * numbers > rows->len)
        monitor_warn(options->monitor, "%s: line %zu has '%s' among the numbers of column %s",
                     options->name, stray->line, parameters_get(stray->parameters, name), name);
}

/* Such bytes may be a file's true name, or a spreadsheet's way to write it. */
static void warn_of_other_encoding(const GArray *rows, const char *name,
                                   const InputsOptions *options)
{
    for (size_t i = 0; i < rows->len; i++) {
        const InputRow *row = &g_array_index(rows, InputRow, i);
        if (g_utf8_validate(parameters_get(row->parameters, name), -1, NULL))
            continue;
        monitor_warn(options->monitor,
                     "%s: line %zu, column %s is not UTF-8, and the command gets its bytes as they "
                     "are; from a spreadsheet, save it as CSV UTF-8",
                     options->name, row->line, name);
        return;
    }
}

static bool check_no_total(const GArray *rows, GError **error)
{
    const InputRow *last = &g_array_index(rows, InputRow, rows->len - 1);
    for (size_t i = 0; i < last->parameters->len; i++) {
        const char *value = g_array_index(last->parameters, Parameter, i).value;
        if (g_regex_match_simple("^(grand )?totals?:?$", value, G_REGEX_RAW | G_REGEX_CASELESS, 0))
            return fail(error, ERROR_CORRUPT,
                        "line %zu looks like a row of totals; remove it, or give --literal",
                        last->line);
    }
    return true;
}

static GArray *parse(GBytes *content, const InputsOptions *options, GError **error)
{
    size_t size;
    const char *bytes = g_bytes_get_data(content, &size);
    if (size > 0 && memchr(bytes, '\0', size)) {
        set_error(error, ERROR_CORRUPT,
                  "it has NUL bytes, as UTF-16 does; save it as CSV or JSON Lines in UTF-8");
        return NULL;
    }
    g_autofree char *text = plain_text(size ? bytes : "", size);
    char separator = '\0';
    bool is_blank = text[strspn(text, " \t\n")] == '\0';
    g_autoptr(GArray) rows = is_blank || is_json(text)
                                 ? input_rows_from_json_lines(text, options->is_literal, error)
                                 : input_rows_from_csv(text, options->wanted, &separator, error);
    if (!rows)
        return NULL;
    if (rows->len == 0) {
        set_error(error, ERROR_CORRUPT, "it has no inputs");
        return NULL;
    }
    if (options->is_literal)
        separator = '\0';
    if (separator && !check_no_total(rows, error))
        return NULL;
    for (size_t i = 0; i < options->wanted->len; i++) {
        const Parameter *wanted = &g_array_index(options->wanted, Parameter, i);
        if (!check_column(rows, wanted, separator, options, error))
            return NULL;
        if (options->is_literal)
            continue;
        warn_of_stray_text(rows, wanted->name, options);
        warn_of_other_encoding(rows, wanted->name, options);
    }
    return g_steal_pointer(&rows);
}

GArray *inputs_parse(GBytes *content, const InputsOptions *options, GError **error)
{
    GArray *rows = parse(content, options, error);
    if (!rows)
        g_prefix_error(error, "%s: ", options->name);
    return rows;
}

GArray *inputs_read(const InputsOptions *options, GError **error)
{
    AUTO_FD int fd = open(options->name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        set_error_from_errno(error, "cannot open %s", options->name);
        return NULL;
    }
    g_autoptr(GBytes) content = file_read_fd(fd, options->name, MAX_FILE_BYTES, error);
    return content ? inputs_parse(content, options, error) : NULL;
}
