/* Choosing processes and threads by number in two profiles, though each run has numbers of its own.
 */
#pragma once

#include "base/monitor.h"
#include "profile/filter.h"

/* Whether the filter names any process or thread by its number. */
bool id_filter_is_used(const Filter *filter);

/*
 * Replaces each profile by what passes the filter's `pids` and `threads`. Where only one of them
 * has those numbers, the other gives its threads of the same names. Fails if names cannot stand in.
 */
bool id_filter_apply_to_pair(const Filter *filter, Profile **before, Profile **after,
                             const Monitor *monitor, GError **error);
