#include "views/table.h"

#include "base/bulk_text.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

typedef enum {
    CELL_NULL,
    CELL_TEXT,
    CELL_LIST,
    CELL_BOOL,
    CELL_INT,
    CELL_UINT,
    CELL_NUMBER
} CellKind;

typedef struct {
    CellKind kind;
    union {
        const char *text;
        bool flag;
        int64_t integer;
        uint64_t natural;
        double number;
    };
    const char *shown; /* or NULL */
} Cell;

struct Table {
    Column *columns;
    size_t column_count;
    GArray *cells;
    GStringChunk *strings;
};

static const char *keep(Table *table, const char *text)
{
    return text ? g_string_chunk_insert(table->strings, text) : NULL;
}

Table *table_new(const Column *columns)
{
    Table *table = g_new0(Table, 1);
    table->cells = g_array_new(FALSE, FALSE, sizeof(Cell));
    table->strings = g_string_chunk_new(1 << 14);
    while (columns[table->column_count].key)
        table->column_count++;
    table->columns = g_new(Column, table->column_count);
    for (size_t i = 0; i < table->column_count; i++)
        table->columns[i] = (Column){keep(table, columns[i].key), keep(table, columns[i].heading)};
    return table;
}

void table_free(Table *table)
{
    g_free(table->columns);
    g_array_unref(table->cells);
    g_string_chunk_free(table->strings);
    g_free(table);
}

static void add_cell(Table *table, Cell cell)
{
    g_array_append_val(table->cells, cell);
}

void table_add_null(Table *table)
{
    add_cell(table, (Cell){.kind = CELL_NULL});
}

void table_add_text(Table *table, const char *text)
{
    add_cell(table, (Cell){.kind = text ? CELL_TEXT : CELL_NULL, .text = keep(table, text)});
}

void table_add_bool(Table *table, bool value)
{
    add_cell(table, (Cell){.kind = CELL_BOOL, .flag = value});
}

void table_add_int(Table *table, int64_t value)
{
    add_cell(table, (Cell){.kind = CELL_INT, .integer = value});
}

void table_add_uint(Table *table, uint64_t value)
{
    add_cell(table, (Cell){.kind = CELL_UINT, .natural = value});
}

void table_add_number(Table *table, double value)
{
    add_cell(table, (Cell){.kind = isfinite(value) ? CELL_NUMBER : CELL_NULL, .number = value});
}

void table_add_list(Table *table, const char *numbers)
{
    add_cell(table, (Cell){.kind = CELL_LIST, .text = keep(table, numbers ? numbers : "")});
}

void table_show_as(Table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *shown = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_array_index(table->cells, Cell, table->cells->len - 1).shown = keep(table, shown);
}

size_t table_row_count(const Table *table)
{
    return table->cells->len / table->column_count;
}

static const Cell *cell_at(const Table *table, size_t row, size_t column)
{
    return &g_array_index(table->cells, Cell, row * table->column_count + column);
}

static void append_value(GString *out, const Cell *cell)
{
    switch (cell->kind) {
    case CELL_NULL:
        break;
    case CELL_TEXT:
    case CELL_LIST:
        text_append_printable(out, cell->text);
        break;
    case CELL_BOOL:
        g_string_append(out, cell->flag ? "true" : "false");
        break;
    case CELL_INT:
        g_string_append_printf(out, "%" PRId64, cell->integer);
        break;
    case CELL_UINT:
        g_string_append_printf(out, "%" PRIu64, cell->natural);
        break;
    case CELL_NUMBER:
        g_string_append_printf(out, "%.15g", cell->number);
        break;
    }
}

static void append_csv_text(GString *out, const char *text)
{
    g_autofree char *printable = text_printable(text);
    const char *first = printable + strspn(printable, " ");
    /* Spreadsheets in many locales split at semicolons. */
    bool quoted = strpbrk(printable, ",;\"") != NULL;
    g_string_append(out, quoted ? "\"" : "");
    if (*first && strchr("=+-@", *first))
        g_string_append_c(out, '\'');
    for (const char *at = printable; *at; at++) {
        if (*at == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *at);
    }
    g_string_append(out, quoted ? "\"" : "");
}

static void render_csv(const Table *table, GString *out)
{
    size_t last = table->column_count - 1;
    for (size_t column = 0; column <= last; column++) {
        append_csv_text(out, table->columns[column].key);
        g_string_append_c(out, column == last ? '\n' : ',');
    }
    for (size_t row = 0; row < table_row_count(table); row++) {
        for (size_t column = 0; column <= last; column++) {
            const Cell *cell = cell_at(table, row, column);
            if (cell->kind == CELL_TEXT)
                append_csv_text(out, cell->text);
            else
                append_value(out, cell);
            g_string_append_c(out, column == last ? '\n' : ',');
        }
    }
}

/* What people see at a place in the table; line 0 is the headings. */
static void show(const Table *table, size_t line, size_t column, GString *text)
{
    g_string_truncate(text, 0);
    if (line == 0) {
        text_append_printable(text, table->columns[column].heading);
        return;
    }
    const Cell *cell = cell_at(table, line - 1, column);
    if (cell->shown)
        text_append_printable(text, cell->shown);
    else if (cell->kind == CELL_NULL)
        g_string_append_c(text, '-');
    else if (cell->kind == CELL_BOOL)
        g_string_append(text, cell->flag ? "yes" : "no");
    else
        append_value(text, cell);
}

typedef struct {
    size_t width;
    bool right_aligned;
} Layout;

static Layout lay_out_column(const Table *table, size_t column, GString *text)
{
    /* One very long name should not push every other row off the screen. */
    enum { WIDEST_PADDING = 72 };
    Layout layout = {0};
    for (size_t line = 0; line <= table_row_count(table); line++) {
        show(table, line, column, text);
        layout.width = MAX(layout.width, (size_t)MIN(g_utf8_strlen(text->str, -1), WIDEST_PADDING));
        if (line > 0 && cell_at(table, line - 1, column)->kind >= CELL_INT)
            layout.right_aligned = true;
    }
    return layout;
}

static void render_for_people(const Table *table, GString *out)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree Layout *layouts = g_new0(Layout, table->column_count);
    for (size_t column = 0; column < table->column_count; column++) {
        if (table->columns[column].heading)
            layouts[column] = lay_out_column(table, column, text);
    }
    for (size_t line = 0; line <= table_row_count(table); line++) {
        size_t owed_spaces = 0;
        for (size_t column = 0; column < table->column_count; column++) {
            if (!table->columns[column].heading)
                continue;
            show(table, line, column, text);
            const Layout *layout = &layouts[column];
            size_t width = (size_t)g_utf8_strlen(text->str, -1);
            size_t padding = layout->width - MIN(width, layout->width);
            owed_spaces += layout->right_aligned ? padding : 0;
            if (text->len > 0) {
                text_append_spaces(out, owed_spaces);
                g_string_append_len(out, text->str, (gssize)text->len);
                owed_spaces = 0;
            }
            owed_spaces += 2 + (layout->right_aligned ? 0 : padding);
        }
        g_string_append_c(out, '\n');
    }
}

static void write_json_list(Json *json, const char *key, const char *numbers)
{
    g_autofree char *array = g_strdelimit(g_strconcat("[", numbers, "]", NULL), " ", ',');
    json_raw(json, key, array);
}

static void write_json_cell(Json *json, const char *key, const Cell *cell)
{
    switch (cell->kind) {
    case CELL_NULL:
        json_null(json, key);
        break;
    case CELL_TEXT:
        json_string(json, key, cell->text);
        break;
    case CELL_LIST:
        write_json_list(json, key, cell->text);
        break;
    case CELL_BOOL:
        json_bool(json, key, cell->flag);
        break;
    case CELL_INT:
        json_int(json, key, cell->integer);
        break;
    case CELL_UINT:
        json_uint(json, key, cell->natural);
        break;
    case CELL_NUMBER:
        json_double(json, key, cell->number);
        break;
    }
}

void table_write_json_members(const Table *table, size_t row, Json *json)
{
    for (size_t column = 0; column < table->column_count; column++)
        write_json_cell(json, table->columns[column].key, cell_at(table, row, column));
}

void table_write_json(const Table *table, Json *json, const char *key)
{
    json_begin_array(json, key);
    for (size_t row = 0; row < table_row_count(table); row++) {
        json_begin_object(json, NULL);
        table_write_json_members(table, row, json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void render_json(const Table *table, const char *key, GString *out)
{
    g_autoptr(Json) json = json_new(out);
    json_begin_object(json, NULL);
    table_write_json(table, json, key);
    json_end_object(json);
    g_string_append_c(out, '\n');
}

void table_render(const Table *table, TableFormat format, const char *json_key, GString *out)
{
    if (format == FORMAT_JSON)
        render_json(table, json_key, out);
    else if (format == FORMAT_CSV)
        render_csv(table, out);
    else
        render_for_people(table, out);
}

bool table_format_parse(const char *name, TableFormat *format, GError **error)
{
    if (!name || g_ascii_strcasecmp(name, "table") == 0)
        *format = FORMAT_TABLE;
    else if (g_ascii_strcasecmp(name, "csv") == 0)
        *format = FORMAT_CSV;
    else if (g_ascii_strcasecmp(name, "json") == 0)
        *format = FORMAT_JSON;
    else
        return fail(error, ERROR_USAGE, "--format takes table, csv or json, not '%s'", name);
    return true;
}
