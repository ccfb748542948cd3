/* The runtimes whose switches are known, and how `record` turns those on for a command. */
#pragma once

#include "base/monitor.h"

#include <sys/types.h>

#define PYPY_VARIABLE "PYPYLOG"
#define PYPY_CATEGORIES "jit-backend-addr,jit-mem-looptoken-alloc"

typedef enum {
    RUNTIME_PYPY,
    RUNTIME_NODE,
    RUNTIME_JAVA,
    RUNTIME_CPYTHON,
    RUNTIME_UNKNOWN,
} Runtime;

/* By a program's file name, without its folder. `program` may be NULL. */
Runtime runtime_of_program(const char *program);

/* How the user makes it write its files; NULL for an unknown one. */
const char *runtime_advice(Runtime runtime);

/* The file that a value of PYPYLOG sends addresses to, "%d" and all; NULL if it logs none to one.
 */
const char *pypy_log_pattern(const char *setting);

typedef struct JitSwitches JitSwitches;

/* What the user has set is respected. Some switches are of use only `with_stacks`. */
JitSwitches *jit_switches_new(char *const *command, bool with_stacks, const Monitor *monitor);
/* Also removes the files that only these switches caused, if their processes have ended. */
void jit_switches_free(JitSwitches *switches);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitSwitches, jit_switches_free)

/* Our own environment, with the switches. */
char *const *jit_switches_environment(const JitSwitches *switches);

/* Whether a process with this command line (NULL if not known) writes files only because of us. */
bool jit_switches_caused_files(const JitSwitches *switches, Runtime runtime, char *const *command);

/* Notes such a file. It is removed only if `path` still leads to this inode. */
void jit_switches_note_file(JitSwitches *switches, pid_t pid, const char *path, ino_t inode);

/* For a command that has left processes running: keeps the script that their nodes must load. */
void jit_switches_outlive(JitSwitches *switches);
