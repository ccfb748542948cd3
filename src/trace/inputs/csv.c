#include "trace/inputs/rows.h"

#include <csv.h>

typedef struct {
    const GArray *wanted;
    GArray *rows;
    size_t line;       /* where the row starts */
    size_t inner_ends; /* of lines, inside its cells */
    GPtrArray *cells;
    GPtrArray *header; /* empty until it is found */
    GError *error;
} CsvReader;

static void add_cell(void *bytes, size_t size, void *data)
{
    CsvReader *reader = data;
    for (size_t i = 0; i < size; i++)
        reader->inner_ends += ((const char *)bytes)[i] == '\n';
    if (reader->cells->len < MAX_INPUT_COLUMNS)
        g_ptr_array_add(reader->cells, g_strstrip(g_strndup(size ? bytes : "", size)));
    else if (size > 0 && !reader->error)
        set_error(&reader->error, ERROR_LIMIT, "line %zu has more than %d cells", reader->line,
                  MAX_INPUT_COLUMNS);
}

static size_t count_cells(const CsvReader *reader, const char *text)
{
    size_t count = 0;
    for (size_t i = 0; i < reader->cells->len; i++)
        count += g_ascii_strcasecmp(reader->cells->pdata[i], text) == 0;
    return count;
}

static bool is_header(const CsvReader *reader)
{
    for (size_t i = 0; i < reader->wanted->len; i++) {
        if (!count_cells(reader, g_array_index(reader->wanted, Parameter, i).name))
            return false;
    }
    return true;
}

/* Files that were joined have a header each. */
static bool take_header(CsvReader *reader, GError **error)
{
    g_ptr_array_set_size(reader->header, 0);
    for (size_t i = 0; i < reader->cells->len; i++) {
        const char *name = reader->cells->pdata[i];
        if (parameters_get(reader->wanted, name) && count_cells(reader, name) > 1)
            return fail(error, ERROR_CORRUPT, "line %zu has two columns named '%s'", reader->line,
                        name);
        g_ptr_array_add(reader->header, g_ascii_strdown(name, -1));
    }
    return true;
}

static bool take_values(CsvReader *reader, GError **error)
{
    g_autoptr(GArray) parameters = parameters_new();
    for (size_t i = 0; i < reader->cells->len; i++) {
        const char *cell = reader->cells->pdata[i];
        if (i >= reader->header->len && *cell)
            return fail(error, ERROR_CORRUPT,
                        "line %zu has more cells than the header has names; put quotes around a "
                        "cell that holds the separator",
                        reader->line);
        if (i < reader->header->len && *(const char *)reader->header->pdata[i])
            parameters_set(parameters, reader->header->pdata[i], cell);
    }
    return rows_add(reader->rows, reader->line, parameters, error);
}

static void end_row(G_GNUC_UNUSED int terminator, void *data)
{
    CsvReader *reader = data;
    bool has_text = count_cells(reader, "") < reader->cells->len;
    if (has_text && !reader->error && !g_str_has_prefix(reader->cells->pdata[0], CODE_FENCE)) {
        if (is_header(reader))
            take_header(reader, &reader->error);
        else if (reader->header->len > 0)
            take_values(reader, &reader->error);
    }
    reader->line += 1 + reader->inner_ends;
    reader->inner_ends = 0;
    g_ptr_array_set_size(reader->cells, 0);
}

static void parse(CsvReader *reader, const char *text, char separator)
{
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_blk_size(&parser, 1 << 16);
    csv_parse(&parser, text, strlen(text), add_cell, end_row, reader);
    /* Strict only now: a quote inside a cell is text, but one left open swallows rows. */
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&parser, add_cell, end_row, reader) != 0 && reader->header->len && !reader->error)
        set_error(&reader->error, ERROR_CORRUPT, "a quote in line %zu is never closed",
                  reader->line);
    csv_free(&parser);
}

bool rows_from_csv(GArray *rows, const char *text, const GArray *wanted, char *separator,
                   GError **error)
{
    for (const char *candidate = ",;\t"; *candidate; candidate++) {
        g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GPtrArray) header = g_ptr_array_new_with_free_func(g_free);
        CsvReader reader = {wanted, rows, .line = 1, .cells = cells, .header = header};
        parse(&reader, text, *candidate);
        *separator = *candidate;
        if (reader.error)
            g_propagate_error(error, reader.error);
        if (reader.error || header->len > 0)
            return !reader.error;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < wanted->len; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "",
                               g_array_index(wanted, Parameter, i).name);
    return fail(error, ERROR_CORRUPT,
                "no header row has all the columns that the command uses (%s); write {{NAME}} for "
                "braces that are no placeholder",
                names->str);
}
