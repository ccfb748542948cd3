/*
 * Rows as data, and their three renderings. Cells are added left to right; a row ends by itself.
 * Text stays text: no terminal escape survives in any rendering, and no formula in CSV.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef enum { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON } TableFormat;

typedef struct {
    const char *key;     /* in CSV and JSON */
    const char *heading; /* for people; NULL leaves the column out of their table */
} Column;

typedef struct Table Table;

/* `columns` is copied, and ends with a zeroed entry. */
Table *table_new(const Column *columns);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

void table_add_null(Table *table);
void table_add_text(Table *table, const char *text); /* NULL is null */
void table_add_bool(Table *table, bool value);
void table_add_int(Table *table, int64_t value);
void table_add_uint(Table *table, uint64_t value);
void table_add_number(Table *table, double value); /* NaN is null */
/* Whole numbers between single spaces, or NULL for none. JSON has them as an array. */
void table_add_list(Table *table, const char *numbers);

/* How people see the last cell, such as "1.2 s" for a count of nanoseconds. */
void table_show_as(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

size_t table_row_count(const Table *table);

/* JSON is one object, with the rows as an array of objects under `json_key`. */
void table_render(const Table *table, TableFormat format, const char *json_key, GString *out);

/* The array of rows, as a member of a larger document. */
void table_write_json(const Table *table, Json *json, const char *key);

/* One row, as members of the object that is being written. */
void table_write_json_members(const Table *table, size_t row, Json *json);

/* "table", "csv" or "json"; NULL is "table". */
bool table_format_parse(const char *name, TableFormat *format, GError **error);
