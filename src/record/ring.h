/*
 * One CPU's ring buffer, which any number of that CPU's events write to. It belongs to an event of
 * its own on the opening thread, so it outlasts any recorded thread. One thread reads it at a time.
 */
#pragma once

#include "base/error.h"
#include "events/records.h"

typedef struct {
    int fd; /* readable once a quarter is full, or when an event's `wakeup_events` says so */
    int cpu;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t head;     /* as of the last ring_refresh() */
    uint64_t position; /* of the next record */
    bool may_overflow; /* so rings_drain() skips its LOST records */
    uint8_t *joined;   /* for a record that wraps around the end */
} Ring;

/* `size` is a power of two, of a page or more. ERROR_LIMIT if that much may not be locked. */
Ring *ring_open(int cpu, size_t size, GError **error);
void ring_free(Ring *ring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ring, ring_free)

/* Takes note of what the kernel has written since the last call. */
void ring_refresh(Ring *ring);

/* The next record, valid until ring_advance(); false if there is none as of ring_refresh(). */
bool ring_peek(Ring *ring, PerfRecord *record);

/* Moves past the record that ring_peek() gave, and lets the kernel write over it. */
void ring_advance(Ring *ring, const PerfRecord *record);

typedef void (*RecordHandler)(void *data, const PerfRecord *record);

/* Hands over the records of all the rings up to now, in time order. */
void rings_drain(const GPtrArray *rings, const EventLayout *layout, RecordHandler handle,
                 void *data);
