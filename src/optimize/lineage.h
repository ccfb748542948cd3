#pragma once

#include "optimize/pipeline.h"

/*
 * If `profile` was taken from a candidate that the store made of the file `original`, copies that
 * candidate to `path` and sets `*found`. BOLT needs it to map the branches back.
 */
bool lineage_fetch_profiled(Store *store, const Profile *profile, const char *original,
                            const char *path, bool *found, GError **error);
