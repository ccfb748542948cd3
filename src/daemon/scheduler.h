/* The thread that decides and optimizes, round after round, beside the recording. */
#pragma once

#include "daemon/context.h"

typedef struct Scheduler Scheduler;

/*
 * Takes up the deployments that an earlier daemon was watching. With `once` it starts no thread:
 * call scheduler_round().
 */
Scheduler *scheduler_start(Context *context, bool once);

/* Waits for all its threads: stop the context first, unless `once` was set. */
void scheduler_free(Scheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scheduler, scheduler_free)

bool scheduler_round(Scheduler *scheduler, GError **error);
