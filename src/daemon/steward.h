/* The thread that decides and optimizes, round after round, beside the recording. */
#pragma once

#include "daemon/context.h"

typedef struct Steward Steward;

/*
 * Takes up the deployments that an earlier daemon was watching. With `once` it starts no thread:
 * call steward_round().
 */
Steward *steward_start(Context *context, bool once);

/* Waits for all its threads: stop the context first, unless `once` was set. */
void steward_free(Steward *steward);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Steward, steward_free)

bool steward_round(Steward *steward, GError **error);
