/* Whom to record. */
#pragma once

#include "base/child.h"

/* Set exactly one kind. */
typedef struct {
    const ChildOptions *command; /* started by the recorder, with all that it starts */
    const pid_t *pids;           /* running processes: every thread, and their future children */
    size_t pid_count;
    /* NULL-terminated: folders of cgroup2, or paths from its root as /proc/PID/cgroup has them. */
    char *const *cgroups;
    bool machine;
} RecordTarget;

/* A usage error unless exactly one kind is set. */
bool target_check(const RecordTarget *target, GError **error);
