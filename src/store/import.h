/* Adding files to the store, once each however often they are offered. */
#pragma once

#include "store/profiles.h"
#include "symbols/symbolizer.h"

typedef struct {
    Store *store;
    Symbolizer *symbolizer;
    const char *host; /* NULL: what the profile says, or else this machine */
    const char *service;
    const Monitor *monitor;
} Importer;

/*
 * Imports a file, a directory that is one profile, a pipe, or "-". It is known by its content. It
 * is named, and its functions' code is kept, while the binaries are at hand. Returns the id, or
 * -1; the error is ERROR_UNSUPPORTED for what is in no format that can be read.
 */
int64_t import_path(const Importer *importer, const char *path, bool *is_new, GError **error);

/* The paths of a directory's entries, sorted. */
GPtrArray *list_directory(const char *path, GError **error);
