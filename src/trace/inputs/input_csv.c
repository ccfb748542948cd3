#include "trace/inputs/input_rows.h"

#include <csv.h>

#define SEPARATORS ",;\t"

/* How far down a header may be. */
enum { MAX_TITLE_ROWS = 50 };

typedef struct {
    const GArray *wanted;
    size_t line;
    size_t title_rows;
    GPtrArray *cells;
    GPtrArray *header; /* NULL until it is found */
    GArray *rows;
    GError *error;
} CsvReading;

static void add_cell(void *bytes, size_t size, void *data)
{
    CsvReading *reading = data;
    if (reading->cells->len < MAX_INPUT_COLUMNS)
        g_ptr_array_add(reading->cells, g_strstrip(g_strndup(size ? bytes : "", size)));
    else if (size > 0 && !reading->error)
        set_error(&reading->error, ERROR_LIMIT, "line %zu has more than %d cells", reading->line,
                  MAX_INPUT_COLUMNS);
}

static size_t count_cells(const GPtrArray *cells, const char *text)
{
    size_t count = 0;
    for (size_t i = 0; i < cells->len; i++)
        count += g_ascii_strcasecmp(cells->pdata[i], text) == 0;
    return count;
}

static bool has_wanted_names(const CsvReading *reading)
{
    for (size_t i = 0; i < reading->wanted->len; i++) {
        if (!count_cells(reading->cells, g_array_index(reading->wanted, Parameter, i).name))
            return false;
    }
    return true;
}

static void take_header(CsvReading *reading)
{
    reading->header = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < reading->cells->len; i++) {
        const char *name = reading->cells->pdata[i];
        if (!reading->error && parameters_get(reading->wanted, name) &&
            count_cells(reading->cells, name) > 1)
            set_error(&reading->error, ERROR_CORRUPT, "line %zu has two columns named '%s'",
                      reading->line, name);
        g_ptr_array_add(reading->header, g_ascii_strdown(name, -1));
    }
}

static bool take_values(CsvReading *reading, GError **error)
{
    g_autoptr(GArray) parameters = parameters_new();
    for (size_t i = 0; i < reading->cells->len; i++) {
        const char *cell = reading->cells->pdata[i];
        if (i >= reading->header->len && *cell)
            return fail(error, ERROR_CORRUPT,
                        "line %zu has more cells than the header has names; put quotes around a "
                        "cell that holds the separator",
                        reading->line);
        if (i < reading->header->len && *(const char *)reading->header->pdata[i])
            parameters_set(parameters, reading->header->pdata[i], cell);
    }
    return input_rows_add(reading->rows, reading->line, parameters, error);
}

static void end_row(G_GNUC_UNUSED int terminator, void *data)
{
    CsvReading *reading = data;
    bool is_blank = count_cells(reading->cells, "") == reading->cells->len;
    if (!is_blank && !reading->error && !g_str_has_prefix(reading->cells->pdata[0], "```")) {
        /* Files that were joined repeat the header. */
        bool is_header = has_wanted_names(reading);
        if (reading->header && !is_header)
            take_values(reading, &reading->error);
        else if (!reading->header && is_header)
            take_header(reading);
        else if (!reading->header)
            reading->title_rows++;
    }
    g_ptr_array_set_size(reading->cells, 0);
}

static int is_blank_character(unsigned char character)
{
    return character == ' ';
}

static void parse(CsvReading *reading, const char *text, char separator)
{
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_space_func(&parser, is_blank_character);
    while (*text && !reading->error && reading->title_rows <= MAX_TITLE_ROWS) {
        size_t length = strcspn(text, "\n");
        length += text[length] != '\0';
        reading->line++;
        csv_parse(&parser, text, length, add_cell, end_row, reading);
        text += length;
    }
    /* Strict only now: a quote inside a cell is text, but one left open swallows rows. */
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&parser, add_cell, end_row, reading) != 0 && reading->header && !reading->error)
        set_error(&reading->error, ERROR_CORRUPT, "a quote after line %zu is never closed",
                  reading->rows->len
                      ? g_array_index(reading->rows, InputRow, reading->rows->len - 1).line
                      : 1);
    csv_free(&parser);
}

static void explain_missing_header(const char *text, const GArray *wanted, GError **error)
{
    enum { SHOWN_BYTES = 100 };
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < wanted->len; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "",
                               g_array_index(wanted, Parameter, i).name);
    set_error(error, ERROR_CORRUPT,
              "no header row has all the columns that the command uses (%s); the file starts with "
              "'%.*s'. Write {{NAME}} for braces that are no placeholder",
              names->str, (int)MIN(strcspn(text, "\n"), SHOWN_BYTES), text);
}

GArray *input_rows_from_csv(const char *text, const GArray *wanted, char *separator, GError **error)
{
    for (const char *candidate = SEPARATORS; *candidate; candidate++) {
        g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GArray) rows = input_rows_new();
        CsvReading reading = {.wanted = wanted, .cells = cells, .rows = rows};
        parse(&reading, text, *candidate);
        g_autoptr(GPtrArray) header = reading.header;
        if (reading.error) {
            g_propagate_error(error, reading.error);
            return NULL;
        }
        if (header) {
            *separator = *candidate;
            return g_steal_pointer(&rows);
        }
    }
    explain_missing_header(text, wanted, error);
    return NULL;
}
