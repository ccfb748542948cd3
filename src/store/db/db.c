#include "store/db/db.h"

#include "base/clock.h"

#include <math.h>

struct Transaction {
    Db *db;
    bool is_outermost;
    bool is_committed;
};

DbValue db_real(double value)
{
    return (DbValue){.type = isnan(value) ? DB_NULL : DB_REAL, .real = value};
}

DbValue db_text(const char *value)
{
    if (!value)
        return (DbValue){.type = DB_NULL};
    return (DbValue){.type = DB_TEXT, .data = value, .size = strlen(value)};
}

DbValue db_data(const void *data, size_t size)
{
    return (DbValue){.type = DB_BYTES, .data = data ? data : "", .size = size};
}

DbValue db_bytes(GBytes *value)
{
    if (!value)
        return (DbValue){.type = DB_NULL};
    return db_data(g_bytes_get_data(value, NULL), g_bytes_get_size(value));
}

Rows *rows_new(size_t columns)
{
    enum { STORAGE_BLOCK = 4096 };
    Rows *rows = g_new0(Rows, 1);
    rows->columns = columns;
    rows->cells = g_array_new(FALSE, FALSE, sizeof(DbValue));
    rows->storage = g_string_chunk_new(STORAGE_BLOCK);
    return rows;
}

void rows_free(Rows *rows)
{
    g_array_unref(rows->cells);
    g_string_chunk_free(rows->storage);
    g_free(rows);
}

void rows_add(Rows *rows, DbValue value)
{
    if (value.type == DB_TEXT || value.type == DB_BYTES)
        value.data = g_string_chunk_insert_len(rows->storage, value.data, (gssize)value.size);
    g_array_append_val(rows->cells, value);
    rows->count = rows->cells->len / rows->columns;
}

static const DbValue *typed_cell(const Rows *rows, size_t row, size_t column, DbType type)
{
    if (row >= rows->count)
        return NULL;
    const DbValue *cell = &g_array_index(rows->cells, DbValue, row * rows->columns + column);
    return cell->type == type ? cell : NULL;
}

int64_t rows_int(const Rows *rows, size_t row, size_t column)
{
    const DbValue *cell = typed_cell(rows, row, column, DB_INT);
    return cell ? cell->integer : 0;
}

double rows_real(const Rows *rows, size_t row, size_t column)
{
    const DbValue *cell = typed_cell(rows, row, column, DB_REAL);
    return cell ? cell->real : NAN;
}

const char *rows_text(const Rows *rows, size_t row, size_t column)
{
    const DbValue *cell = typed_cell(rows, row, column, DB_TEXT);
    return cell ? cell->data : NULL;
}

const void *rows_data(const Rows *rows, size_t row, size_t column, size_t *size)
{
    const DbValue *cell = typed_cell(rows, row, column, DB_BYTES);
    *size = cell ? cell->size : 0;
    return cell ? cell->data : NULL;
}

void db_close(Db *db)
{
    db->driver->close(db);
    g_free(db->name);
    g_free(db);
}

Rows *db_query(Db *db, const char *sql, const DbValue *arguments, GError **error)
{
    static const DbValue none = {.type = DB_END};
    return db->driver->query(db, sql, arguments ? arguments : &none, error);
}

bool db_run(Db *db, const char *sql, const DbValue *arguments, GError **error)
{
    g_autoptr(Rows) rows = db_query(db, sql, arguments, error);
    return rows != NULL;
}

int64_t db_query_int(Db *db, const char *sql, const DbValue *arguments, GError **error)
{
    g_autoptr(Rows) rows = db_query(db, sql, arguments, error);
    return rows ? MAX(rows_int(rows, 0, 0), 0) : -1;
}

bool db_script(Db *db, const char *sql, GError **error)
{
    return db->driver->script(db, sql, error);
}

int64_t db_now(Db *db, GError **error)
{
    const char *now = db->driver->now;
    return now ? db_query_int(db, now, NULL, error) : clock_ns(CLOCK_REALTIME);
}

static Transaction *begin(Db *db, const char *statement, GError **error)
{
    if (db->transaction_depth == 0 && !db_script(db, statement, error))
        return NULL;
    Transaction *transaction = g_new0(Transaction, 1);
    transaction->db = db;
    transaction->is_outermost = db->transaction_depth++ == 0;
    return transaction;
}

Transaction *db_begin_read(Db *db, GError **error)
{
    return begin(db, db->driver->begin_read, error);
}

Transaction *db_begin_write(Db *db, const char *lock, GError **error)
{
    g_autoptr(Transaction) transaction = begin(db, db->driver->begin_write, error);
    if (transaction && lock && db->driver->lock &&
        !db_run(db, db->driver->lock, DB_ARGS(db_text(lock)), error))
        return NULL;
    return g_steal_pointer(&transaction);
}

bool transaction_commit(Transaction *transaction, GError **error)
{
    if (transaction->is_outermost && !db_script(transaction->db, "COMMIT", error))
        return false;
    transaction->is_committed = true;
    transaction->db->transaction_depth--;
    return true;
}

void transaction_free(Transaction *transaction)
{
    if (!transaction->is_committed) {
        if (transaction->is_outermost)
            db_script(transaction->db, "ROLLBACK", NULL);
        transaction->db->transaction_depth--;
    }
    g_free(transaction);
}

Sql *sql_new(const char *text, const DbValue *arguments)
{
    Sql *sql = g_new(Sql, 1);
    sql->text = g_string_new(NULL);
    /* The zeroed element that ends the array is DB_END. */
    sql->arguments = g_array_new(TRUE, FALSE, sizeof(DbValue));
    sql_add(sql, text, arguments);
    return sql;
}

void sql_free(Sql *sql)
{
    g_string_free(sql->text, TRUE);
    g_array_unref(sql->arguments);
    g_free(sql);
}

void sql_add(Sql *sql, const char *text, const DbValue *arguments)
{
    g_string_append(sql->text, text);
    for (; arguments && arguments->type != DB_END; arguments++)
        g_array_append_vals(sql->arguments, arguments, 1);
}

void sql_match(Sql *sql, const char *column, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(sql->text, " AND %s", column);
    sql_add(sql, " = ?", DB_ARGS(db_text(value)));
}

void sql_limit(Sql *sql, size_t limit)
{
    if (limit > 0)
        sql_add(sql, " LIMIT ?", DB_ARGS(db_count(limit)));
}

Rows *sql_query(Db *db, const Sql *sql, GError **error)
{
    return db_query(db, sql->text->str, (const DbValue *)sql->arguments->data, error);
}

bool sql_run(Db *db, const Sql *sql, GError **error)
{
    return db_run(db, sql->text->str, (const DbValue *)sql->arguments->data, error);
}
