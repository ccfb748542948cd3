/*
 * Takes accepted candidates into service: deploy, restart, watch, and back out if it goes wrong.
 * Each has a thread of its own, so that nothing else can hold up a rollback. While it has one,
 * nobody else writes the path's state. A Watches is used by one thread at a time.
 */
#pragma once

#include "daemon/context.h"

typedef struct Watches Watches;

/* Goes on with what an earlier daemon left. With `once`, nothing is waited for or tried again. */
Watches *watches_resume(Context *context, bool once);

/* Waits for every thread, so stop the context first unless `once` was set. */
void watches_free(Watches *watches);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watches, watches_free)

/*
 * Deploys the candidate of an accepted attempt in the store over `path`, which has no watch yet.
 * `tested_hash`, unless NULL, is the only candidate that will do, whatever the store says by then.
 */
bool watches_add(Watches *watches, const char *path, int64_t attempt, const char *tested_hash,
                 GError **error);

bool watches_has(Watches *watches, const char *path);
