#pragma once

#include "base/error.h"

/*
 * Makes, beneath the new folder `root`, the folders that lead to the absolute `path`, each with a
 * symlink to everything else in the real one. A program put at root + path then finds its files
 * relative to itself. Returns that place, which is left empty.
 */
char *shadow_tree_make(const char *root, const char *path, GError **error);
