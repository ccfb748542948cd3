/* Source files that were read for one job, so that a large one is not read for each function. */
#pragma once

#include "views/sources.h"

typedef struct {
    GStrv lines; /* NULL if it cannot be shown */
    size_t line_count;
    GError *error; /* then this says why */
} SourceText;

typedef struct SourceCache SourceCache;

SourceCache *source_cache_new(void);
void source_cache_free(SourceCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceCache, source_cache_free)

/* Never NULL. It lasts until the next call. */
const SourceText *source_cache_read(SourceCache *cache, const SourceOptions *options,
                                    const char *path, const BuiltCode *code);
