/* One thread's file TID.dat, replayed into the call tree by the rules of `uftrace report`. */
#pragma once

#include "formats/uftrace/call_tree.h"
#include "formats/uftrace/payload.h"
#include "formats/uftrace/schedule.h"
#include "formats/uftrace/segment_log.h"

/* What all threads share. */
typedef struct {
    CallTree *tree;
    PayloadRules *rules;
    SegmentLog *segments; /* or NULL */
    bool has_estimated_returns;
    uint64_t lost;
    uint64_t first_time; /* of any entry or exit; UINT64_MAX before there is one */
    uint64_t last_time;
    uint32_t cut_files;
    uint32_t files_read_ahead;
} Replay;

typedef struct TracedThread TracedThread;

TracedThread *traced_thread_open(Replay *replay, uint32_t tid, GError **error);
void traced_thread_free(TracedThread *thread);

/* The time of its first record; UINT64_MAX if it has none. Call it before any is replayed. */
uint64_t traced_thread_start(TracedThread *thread);

/* Replays the records up to and including `time`. */
bool traced_thread_advance(TracedThread *thread, uint64_t time, GError **error);

/* Replays up to the event, and then the event. */
bool traced_thread_apply(TracedThread *thread, const ScheduleEvent *event, GError **error);

/* Gives a forked child the callers that it never entered. `parent` has reached the fork. */
void traced_thread_inherit(TracedThread *child, const TracedThread *parent);

/* Replays the rest, and ends the calls that are still open. */
bool traced_thread_finish(TracedThread *thread, GError **error);
