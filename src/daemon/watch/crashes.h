/*
 * Notices when a process that has mapped one file dies of a fault. Those are not our children, so
 * this follows the kernel's signal:signal_deliver tracepoint, and the mappings, through perf_event.
 */
#pragma once

#include "base/monitor.h"

#include <sys/types.h>

typedef struct Crashes Crashes;

/*
 * `cgroups` is NULL for the whole machine. A service's cgroup is made anew when it restarts, so it
 * is the parent of each that is watched. Belongs to the calling thread.
 */
Crashes *crashes_watch(const char *path, char *const *cgroups, GError **error);
void crashes_free(Crashes *crashes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Crashes, crashes_free)

/* Takes in what has happened. The kernel's buffers hold a few seconds of a busy machine. */
void crashes_update(Crashes *crashes);

unsigned crashes_count(const Crashes *crashes);
pid_t crashes_last_pid(const Crashes *crashes);

/* Whether any process has been seen to run the file. */
bool crashes_saw_it_run(const Crashes *crashes);
