/*
 * A hooks file: on each line a regular expression and the script that tests the binaries whose
 * path starts with a match. docs/daemon.md gives the syntax.
 */
#pragma once

#include "base/error.h"

typedef struct {
    GRegex *pattern;
    char *script; /* absolute; run it as SCRIPT ORIGINAL CANDIDATE */
    unsigned line;
} Hook;

typedef struct {
    char *path;
    GPtrArray *hooks; /* of Hook, in the file's order */
} Hooks;

/* A bad line, or one whose script cannot be run, is named by its number. */
Hooks *hooks_load(const char *path, GError **error);
void hooks_free(Hooks *hooks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hooks, hooks_free)

/* The first hook that matches, or NULL: such a binary must not be deployed. */
const Hook *hooks_match(const Hooks *hooks, const char *binary);
