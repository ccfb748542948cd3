/* Paths as tables show them: the file's name, with as many folders as tell it from the others. */
#pragma once

#include "profile/grouping.h"

typedef struct ShortPaths ShortPaths;

ShortPaths *short_paths_new(void);
/* With the binaries of the profile and, if it is grouped by line, its sources. */
ShortPaths *short_paths_of(const Grouping *grouping);
void short_paths_free(ShortPaths *paths);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ShortPaths, short_paths_free)

/* Borrows the path, which may be NULL or known already. */
void short_paths_add(ShortPaths *paths, const char *path);

/* The shortest end of `path` that no other added path has. NULL stays NULL. */
const char *short_path(const ShortPaths *paths, const char *path);
