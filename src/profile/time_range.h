/* Choosing a range of time within a recording. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* From the start of the recording. A slice lies in a range if its middle does. */
typedef struct {
    uint64_t from_ns;
    uint64_t to_ns;
} TimeRange;

/* "1.5..2", "1500ms-2s", "30..", "..1min" */
bool time_range_parse(const char *text, TimeRange *range, GError **error);

/* A new profile of what happened in the range. It lacks what has no time: branches and calls. */
Profile *time_range_apply(const TimeRange *range, const Profile *profile);
