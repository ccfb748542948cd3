/*
 * The code that a thread runs between two records of a trace. Segments divide a function's self
 * time far more finely than the few traced functions divide the run, and cost no more tracing.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * A segment is known by the four events before it and the one that ends it. With fewer, a main
 * loop is one segment whatever kind of request it serves.
 */
enum { SEGMENT_EVENTS = 5, SEGMENT_START = SEGMENT_EVENTS - 2, SEGMENT_END = SEGMENT_EVENTS - 1 };

typedef struct {
    const char *function; /* NULL before the thread's first event */
    bool is_return;
} CallEvent;

typedef struct {
    const char *function; /* the innermost open call */
    CallEvent events[SEGMENT_EVENTS];
    uint64_t count;
    uint64_t self; /* nanoseconds on the CPU */
} Segment;

/* An order by names and events, in which the segments of one function are together. */
int segment_compare(const void *left, const void *right);

/* The function whose return starts the segment; NULL if it starts where its own function does. */
static inline const char *segment_after(const Segment *segment)
{
    const CallEvent *start = &segment->events[SEGMENT_START];
    return start->is_return ? start->function : NULL;
}

/* The function whose call ends the segment; NULL if it ends where its own function does. */
static inline const char *segment_before(const Segment *segment)
{
    const CallEvent *end = &segment->events[SEGMENT_END];
    return end->is_return ? NULL : end->function;
}
