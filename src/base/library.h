/*
 * Shared libraries that are loaded on first use. Linking the network libraries would add some
 * 20 ms to the start of every command.
 *
 *     typedef struct { LIBRARY_FUNCTION(PQexec); LIBRARY_FUNCTION(PQclear); } Libpq;
 *     static const LibrarySymbol symbols[] = {LIBRARY_SYMBOL(Libpq, PQexec), ..., {0}};
 */
#pragma once

#include "base/error.h"

#include <stddef.h>

#define LIBRARY_FUNCTION(name) __typeof__ (&(name))(name)
#define LIBRARY_SYMBOL(Table, name)  \
    {                                \
#name, offsetof(Table, name) \
    }

typedef struct {
    const char *name;
    size_t offset;
} LibrarySymbol;

/* Fills `table` with the functions; the library stays loaded. `package` is named on failure. */
bool library_load(const char *soname, const char *package, const LibrarySymbol *symbols,
                  void *table, GError **error);
