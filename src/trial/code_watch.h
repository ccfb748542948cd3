/*
 * Which files a command and its descendants run as code. Reading a file is not running it, and
 * neither is ldd. perf_event tells, where it is allowed. Elsewhere glibc's loader is asked
 * (preload/witness.c), which knows nothing of static programs.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

typedef struct CodeWatch CodeWatch;

/* Whether perf_event is allowed, so that nothing that runs is missed. */
bool code_watch_is_exact(void);

/* `folder` takes the loader's files, and the command must be able to reach it. */
CodeWatch *code_watch_new(const char *folder, GError **error);
void code_watch_free(CodeWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeWatch, code_watch_free)

/* The command's environment, made from `envp`, which this takes. */
GStrv code_watch_environment(const CodeWatch *watch, GStrv envp);

/* `pid` is the command, still held. */
bool code_watch_start(CodeWatch *watch, pid_t pid, GError **error);

/* Ends the watch. The set has the path of each file, and its build id where the kernel tells. */
GHashTable *code_watch_finish(CodeWatch *watch);
