/* The rows of `report --by state` and `report --by time`. */
#pragma once

#include "profile/profile.h"
#include "views/table.h"

/* A row for each thread, with its time in each state. Fails if the profile has no wall time. */
Table *states_table(const Profile *profile, size_t limit, size_t *left_out, GError **error);

/*
 * At most `rows` equal slices of the time that `metric` has samples in; for 0, as many as the
 * profile keeps. The profile must be named. Fails if it keeps no time.
 */
Table *slices_table(const Profile *profile, MetricId metric, size_t rows, GError **error);
