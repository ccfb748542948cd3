/*
 * A uftrace.data directory as a profile: one sample for each call path of each thread, whose count
 * is calls and whose value is self time, and the part of profile/calls.h. The duration is from the
 * first call to the end of the last.
 */
#pragma once

#include "base/monitor.h"
#include "profile/profile.h"
#include "profile/segment.h"

Profile *uftrace_read(const char *directory, const Monitor *monitor, GError **error);

/* The same, and adds each Segment to the array. Their names live as long as the profile. */
Profile *uftrace_read_with_segments(const char *directory, GArray *segments, GError **error);

/* The bytes of records in the directory, without its symbol files and other fixed parts. */
uint64_t uftrace_record_bytes(const char *directory);
