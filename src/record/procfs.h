/* What /proc and /sys say of running processes and CPUs. What has gone gives an empty answer. */
#pragma once

#include "events/task_table.h"

#include <sys/types.h>

/* These five return arrays of int, sorted. */
GArray *procfs_processes(void);
GArray *procfs_threads(pid_t pid);
GArray *procfs_cgroup_processes(const char *folder);
GArray *procfs_cgroup_threads(const char *folder);
GArray *procfs_online_cpus(void);

/* The same from numbers and ranges such as "0-3", each followed by one separator. NULL is empty. */
GArray *procfs_parse_list(const char *text);

/* The content of /proc/PID/NAME, or NULL. `size` may be NULL. */
char *procfs_read(pid_t pid, const char *name, gsize *size);

/* The process that a thread belongs to, or 0. */
pid_t procfs_process_of(pid_t tid);

/* Or 0. */
pid_t procfs_parent_of(pid_t pid);

/* A process counts as its own descendant. */
bool procfs_descends_from(pid_t pid, pid_t ancestor);

/* When a process began, in nanoseconds of CLOCK_BOOTTIME, rounded down to a tick; or 0. */
int64_t procfs_birth_ns(pid_t pid);

/* NULL for a process that has ended or is ending. */
char *procfs_name_if_running(pid_t pid);

/* Applies the names of the process's threads, and its executable mappings, as they are now. */
void procfs_load_process(TaskTable *tasks, pid_t pid);
