/* An installed file, held open with its folder so that no rename can redirect the work on it. */
#pragma once

#include "base/file.h"

typedef struct {
    char *path; /* absolute, without symlinks */
    char *name;
    int directory;
    int fd;
} Installed;

/* The path without symlinks, as far as it exists. The journal knows a file by this. */
char *installed_resolve(const char *path);

/* The same, but a symlink at the end is not followed. */
char *installed_resolve_folder(const char *path);

/* Opens the folder of a resolved path; fails if a symlink has come into it since. */
int installed_open_directory(const char *path, GError **error);

/* Opens an entry for reading, without following it or blocking on it; -1 with errno set. */
int installed_open_entry(int directory, const char *name);

Installed *installed_open(const char *path, GError **error);
void installed_free(Installed *installed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Installed, installed_free)

typedef enum { BY_CANDIDATE, BY_ORIGINAL } Successor;

/* Refuses, with the reason, a file that a copy cannot stand in for or that we may not replace. */
bool installed_is_replaceable(const Installed *installed, Successor successor, GError **error);

/* Refuses a candidate that is cut short, or not for the same machine as the installed file. */
bool installed_accepts(const Installed *installed, int candidate, const char *name, GError **error);
