/* The tables, and the steps from each version of them to the next. The SQL is in schema/. */
#pragma once

#include "store/db/db.h"

/* A released step is never edited; a change is a new step. */
typedef struct {
    const char *common;
    const char *postgres; /* run after `common`; may be NULL */
} Migration;

/* Step N makes version N + 1. */
extern const Migration schema_steps[];
extern const size_t schema_version;

/* 0 for an empty database, or -1. */
int64_t schema_stored_version(Db *db, GError **error);

/* Takes the missing steps, all or none. A database that is ahead of them is refused. */
bool schema_migrate(Db *db, bool is_postgres, const Migration *steps, size_t count, GError **error);
