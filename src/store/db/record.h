/* Structs as rows: a list of fields gives the SQL and the copying in both directions. */
#pragma once

#include "store/db/db.h"

#include <stddef.h>

typedef enum { FIELD_INT, FIELD_ENUM, FIELD_REAL, FIELD_TEXT } FieldType;

/* A list of these ends with a zeroed entry. */
typedef struct {
    const char *column;
    FieldType type;
    size_t offset;
} Field;

/* The column has the member's name. FIELD_INT is for members of 64 bits. */
#define FIELD(Struct, member, type)               \
    {                                             \
#member, (type), offsetof(Struct, member) \
    }

/* "SELECT columns FROM table WHERE TRUE". */
Sql *record_select(const Field *fields, const char *table);

/* "INSERT INTO table (columns) VALUES (values)". */
Sql *record_insert(const Field *fields, const char *table, const void *record);

/*
 * The row as a struct of `size` bytes, in one block with its strings, for g_free(). `extra` more
 * bytes follow the struct, for the caller.
 */
void *record_read(const Field *fields, const Rows *rows, size_t row, size_t size, size_t extra);

/* Runs the query, and gives every row as record_read() does. */
GPtrArray *record_list(Db *db, const Sql *sql, const Field *fields, size_t size, GError **error);
