/* Sums the time of each distinct segment while a trace is replayed. */
#pragma once

#include "profile/segment.h"

typedef struct SegmentLog SegmentLog;

/* One thread's latest events. It starts zeroed. */
typedef struct {
    CallEvent events[SEGMENT_EVENTS];
    uint64_t time;   /* of the last */
    uint64_t paused; /* nanoseconds off the CPU since then */
} SegmentTrail;

SegmentLog *segment_log_new(void);
void segment_log_free(SegmentLog *log);

/*
 * False for NULL, and once there are too many segments: the log then forgets them all, since the
 * functions of so varied a trace divide its time finely enough.
 */
bool segment_log_is_open(const SegmentLog *log);

/*
 * Ends the thread's segment with an event. `innermost` is NULL if no call was open. Names are
 * interned, so that equal ones have one address.
 */
void segment_log_add(SegmentLog *log, SegmentTrail *trail, const char *innermost, CallEvent event,
                     uint64_t time);

/* Adds every Segment to the array, in no order. */
void segment_log_list(const SegmentLog *log, GArray *segments);
