/*
 * One CPU's thread. The sample that wakes it thereby takes the CPU from the sampled thread, whose
 * memory then holds still for a burst, without its being stopped, signalled or traced.
 */
#pragma once

#include "record/branches/budget.h"
#include "record/branches/clock_pages.h"
#include "record/branches/processes.h"

/* All that is kept of a burst: code addresses. */
typedef struct {
    pid_t pid, tid;
    uint64_t time;
    size_t count;
    TakenBranch branches[];
} BurstPath;

/* What the readers have in common. */
typedef struct {
    Snapshots *snapshots;
    Budget budget;
    Processes *processes;
    CodeCache *cache;
    GRWLock cache_use; /* held for writing only to empty it */
    ClockPages clock_pages;
    int stop_fd;

    GMutex lock;   /* of the rest */
    GQueue bursts; /* by time */
    size_t most_bursts;
    BurstStatistics statistics;
} ReadersState;

typedef struct BurstReader BurstReader;

/* For the event set's ring number `index`. */
BurstReader *burst_reader_start(ReadersState *shared, const Ring *ring, size_t index,
                                GError **error);
/* Waits for it to end, which it does once `stop_fd` is readable. */
void burst_reader_free(BurstReader *reader);
