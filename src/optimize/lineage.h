#pragma once

#include "profile/profile.h"
#include "store/attempts.h"

/*
 * If `profile` was taken from a candidate that the store made of the file `original`, copies that
 * candidate to `path` and sets `*found`. BOLT needs it to map the branches back. One that has
 * expired counts as not found.
 */
bool lineage_fetch_profiled(Store *store, const Profile *profile, const char *original,
                            const char *path, bool *found, GError **error);
