/*
 * The hot loop of a replay: entries on a path that was seen before, and exits that match their
 * entry. Every other record is left to thread.c.
 */
#pragma once

#include "base/cursor.h"
#include "formats/uftrace/call_tree.h"

typedef struct {
    uint64_t time;
    uint64_t fields; /* from bit 0: type (2), payload follows (1), mark (3), depth (10), address */
} Record;

enum {
    RECORD_ENTRY = 0,
    RECORD_EXIT = 1,
    RECORD_LOST = 2,
    TYPE_MASK = 3,
    HAS_PAYLOAD = 1 << 2,
    MARK_MASK = 7 << 3,
    MARK = 5 << 3,
    DEPTH_SHIFT = 6,
    DEPTH_MASK = 1023,
    ADDRESS_SHIFT = 16,
};

typedef struct {
    uint64_t entry; /* its entry's fields; without MARK if its exit needs more than counting */
    uint64_t start;
    uint64_t children; /* the time in calls that it made */
    uint32_t path;     /* a hash of its entry and its callers' */
    NodeId node;
} OpenCall;

/* calls[0] stands for the thread, so a call at depth d is calls[d + 1]. */
typedef struct {
    OpenCall *calls;
    size_t capacity;
    size_t depth;
    uint64_t last_time;
} CallStack;

/* Tells the loop of a call that `entry` has just opened on top of `stack`. */
void usual_calls_learn(CallTree *tree, CallStack *stack, Record entry);

/* For when an address may have got a new meaning. */
void usual_calls_forget(CallTree *tree);

/* Replays `records` up to the first that is unusual or later than `until`. */
void usual_calls_replay(CallTree *tree, CallStack *stack, Cursor *records, uint64_t until);

static inline uint64_t record_address(Record record)
{
    return record.fields >> ADDRESS_SHIFT;
}

/* Zero if its entry was not seen. */
static inline uint64_t open_call_address(const OpenCall *call)
{
    return call->entry >> ADDRESS_SHIFT;
}
