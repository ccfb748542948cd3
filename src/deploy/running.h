/* Which processes run which version of an installed file. Only those whose maps we may read. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

typedef struct {
    pid_t pid;
    bool is_stale; /* it maps a file that the path no longer leads to */
} RunningProcess;

/* For each of the resolved `paths`, a GArray of RunningProcess, by path. */
GHashTable *running_find(const char *const *paths);

/* The stale ones among `runners` as "12 345", or NULL when there are none. */
char *running_stale_pids(const GArray *runners);
