/*
 * Which files a command and its descendants write, wherever they are. A seccomp filter holds each
 * call that opens a file for writing, or gives one a name, until a thread here has noted the path.
 * That needs no privilege and no loader.
 */
#pragma once

#include "base/error.h"

typedef struct WriteWatch WriteWatch;

/* Unless `backup_folder` is NULL, each file is copied there before it is first written. */
WriteWatch *write_watch_new(const char *backup_folder, GError **error);
void write_watch_free(WriteWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WriteWatch, write_watch_free)

/* For the command's new process. A kernel that refuses is no failure: see below. */
void write_watch_install(const WriteWatch *watch);

/*
 * Ends the watch. The table has the hash of each regular file that was written and is still there,
 * by its path. NULL if the command could not be watched.
 */
GHashTable *write_watch_finish(WriteWatch *watch);

/* Makes a written file what it was before: its backup, or absent. Best effort. */
void write_watch_undo(const WriteWatch *watch, const char *path);
