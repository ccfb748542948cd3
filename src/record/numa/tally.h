/* The counts of a NUMA recording. Events wait in a batch until their pages' nodes are asked for. */
#pragma once

#include "record/numa/memory.h"
#include "record/numa/thread.h"

typedef struct {
    RecordedThread *thread;
    ProcessMemory *memory;
    uint64_t address;
    uint32_t cpu;
    LocationId location;
    LocationId site;    /* of the block's allocation, or ID_NONE */
    uint32_t new_pages; /* of a first touch; 0 for a timer sample */
    uint32_t page_span; /* the small pages that the fault mapped, from `address` */
} MemoryEvent;

typedef struct {
    NumaStats sides[NUMA_SIDES];
    uint64_t without_address;
} LocationCounts;

typedef struct {
    Topology *topology;
    GPtrArray *threads; /* of RecordedThread, oldest first */
    GArray *locations;  /* of LocationCounts, by LocationId */
    GArray *batch;      /* of MemoryEvent */
    uint64_t *pages;    /* by node */
    uint64_t *peak_pages;
    NumaSampling sampling;
    int refusal; /* the errno with which the kernel would not tell a page's node, or 0 */
} NumaTally;

NumaTally *numa_tally_new(void);
void numa_tally_free(NumaTally *tally);

LocationCounts *numa_tally_counts(NumaTally *tally, LocationId location);

/* Counts the batch. Do it soon: a page that has been unmapped no longer tells its node. */
void numa_tally_settle(NumaTally *tally);
