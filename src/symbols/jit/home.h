/* Where a process keeps its JIT files, and whose they must be. Nothing here parses one. */
#pragma once

#include "symbols/jit/code.h"

#include <sys/types.h>

enum { USER_ID_KINDS = 4 }; /* real, effective, saved and file system */

typedef struct {
    pid_t pid;
    pid_t own_pid;     /* as it sees itself, in its pid namespace */
    pid_t forked_from; /* its parent, if it has run no program of its own since; else 0 */
    uid_t users[USER_ID_KINDS];
    uint64_t started; /* by CLOCK_MONOTONIC; 0 if not known */
    char *root;       /* NULL if it is ours */
    char *program;    /* without its folder; or NULL */
    GStrv command;    /* or NULL */
    char *pypy_setting;
    char *directory; /* or NULL */
    char *dump_path; /* or NULL */
    /* For a root that goes when the process does: its /tmp, and its other files; else -1. */
    int held[JIT_FORMAT_COUNT];
} JitHome;

/* From /proc; NULL if the process has ended. */
JitHome *jit_home_of_running(pid_t pid);

/* For a process that has ended: like `relative`, or if that is NULL like this process. */
JitHome *jit_home_of_ended(pid_t pid, uint64_t started, const JitHome *relative);

void jit_home_free(JitHome *home);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitHome, jit_home_free)

/* Whether a mapping of this path marks a jitdump file. Sets the pid that its name holds. */
bool is_jitdump_path(const char *path, pid_t *own_pid);

/* Keeps the files of a process in a container within reach after it has ended. */
void jit_home_hold_files(JitHome *home);

/* Finds the dump among the process's open files, where it is even once it has lost its name. */
void jit_home_hold_open_dump(JitHome *home);

/* The file's path as the process sees it; NULL if it has none of this format. */
char *jit_home_path(const JitHome *home, JitFormat format);

/*
 * Opens the file, if it is regular, is not a symlink, belongs to the process's user and is not left
 * from before the process started. One that is not there gives ERROR_NOT_FOUND.
 */
int jit_home_open(const JitHome *home, JitFormat format, GError **error);
