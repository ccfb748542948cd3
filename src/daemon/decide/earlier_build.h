/* After an upgrade, the history of the build that was at the same path before. */
#pragma once

#include "daemon/config.h"
#include "store/history.h"

/*
 * Sets `profile` to that of the build with the most branches, other than `build_id`, whose file is
 * in the store; or to NULL if there is none, or it is not enough.
 */
bool earlier_build_load(Store *store, const Config *config, const HistoryQuery *recent,
                        const char *path, const char *build_id, const Monitor *monitor,
                        Profile **profile, GError **error);
