#include "store/internal.h"

bool setting_get(Db *db, const char *name, char **value, GError **error)
{
    g_autoptr(Rows) rows =
        db_query(db, "SELECT value FROM settings WHERE name = ?", DB_ARGS(db_text(name)), error);
    *value = rows ? g_strdup(rows_text(rows, 0, 0)) : NULL;
    return rows != NULL;
}

int64_t setting_get_int(Db *db, const char *name, GError **error)
{
    return db_query_int(db, "SELECT CAST(value AS BIGINT) FROM settings WHERE name = ?",
                        DB_ARGS(db_text(name)), error);
}

bool setting_set(Db *db, const char *name, const char *value, GError **error)
{
    return db_run(db,
                  "INSERT INTO settings (name, value) VALUES (?, ?)"
                  " ON CONFLICT (name) DO UPDATE SET value = excluded.value",
                  DB_ARGS(db_text(name), db_text(value)), error);
}

bool setting_set_int(Db *db, const char *name, int64_t value, GError **error)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, value);
    return setting_set(db, name, text, error);
}
