#include "store/db/record.h"

static void add_columns(Sql *sql, const Field *fields)
{
    for (const Field *field = fields; field->column; field++)
        g_string_append_printf(sql->text, "%s%s", field == fields ? "" : ", ", field->column);
}

Sql *record_select(const Field *fields, const char *table)
{
    Sql *sql = sql_new("SELECT ", NULL);
    add_columns(sql, fields);
    g_string_append_printf(sql->text, " FROM %s WHERE TRUE", table);
    return sql;
}

static DbValue value_of(const Field *field, const void *record)
{
    switch (field->type) {
    case FIELD_INT:
        return db_int(G_STRUCT_MEMBER(int64_t, record, field->offset));
    case FIELD_ENUM:
        return db_int(G_STRUCT_MEMBER(int, record, field->offset));
    case FIELD_REAL:
        return db_real(G_STRUCT_MEMBER(double, record, field->offset));
    default:
        return db_text(G_STRUCT_MEMBER(const char *, record, field->offset));
    }
}

Sql *record_insert(const Field *fields, const char *table, const void *record)
{
    Sql *sql = sql_new("INSERT INTO ", NULL);
    g_string_append_printf(sql->text, "%s (", table);
    add_columns(sql, fields);
    for (const Field *field = fields; field->column; field++)
        sql_add(sql, field == fields ? ") VALUES (?" : ", ?", DB_ARGS(value_of(field, record)));
    sql_add(sql, ")", NULL);
    return sql;
}

static size_t text_size(const Field *fields, const Rows *rows, size_t row)
{
    size_t size = 0;
    for (size_t column = 0; fields[column].column; column++) {
        const char *text = rows_text(rows, row, column);
        size += text ? strlen(text) + 1 : 0;
    }
    return size;
}

void *record_read(const Field *fields, const Rows *rows, size_t row, size_t size, size_t extra)
{
    char *record = g_malloc0(size + extra + text_size(fields, rows, row));
    char *strings = record + size + extra;
    for (size_t column = 0; fields[column].column; column++) {
        size_t offset = fields[column].offset;
        const char *text = rows_text(rows, row, column);
        switch (fields[column].type) {
        case FIELD_INT:
            G_STRUCT_MEMBER(int64_t, record, offset) = rows_int(rows, row, column);
            break;
        case FIELD_ENUM:
            G_STRUCT_MEMBER(int, record, offset) = (int)rows_int(rows, row, column);
            break;
        case FIELD_REAL:
            G_STRUCT_MEMBER(double, record, offset) = rows_real(rows, row, column);
            break;
        case FIELD_TEXT:
            G_STRUCT_MEMBER(char *, record, offset) = text ? strings : NULL;
            strings = text ? g_stpcpy(strings, text) + 1 : strings;
            break;
        }
    }
    return record;
}

GPtrArray *record_list(Db *db, const Sql *sql, const Field *fields, size_t size, GError **error)
{
    g_autoptr(Rows) rows = sql_query(db, sql, error);
    if (!rows)
        return NULL;
    GPtrArray *records = g_ptr_array_new_full(rows->count, g_free);
    for (size_t row = 0; row < rows->count; row++)
        g_ptr_array_add(records, record_read(fields, rows, row, size, 0));
    return records;
}
