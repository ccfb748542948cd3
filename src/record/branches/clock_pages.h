/*
 * The kernel's pages from which the vDSO reads the time. No process can read another's, but all
 * that share a time namespace see the same ones, so our own stand in for the target's.
 */
#pragma once

#include "record/branches/memory_map.h"

typedef struct {
    uint64_t start;    /* of ours; 0 if there are none */
    uint64_t readable; /* a bit for each page: to touch one of a clock that is not there is fatal */
} ClockPages;

ClockPages clock_pages_find(void);

/* False unless `address` starts one of those pages in the map's process. */
bool clock_pages_read(const ClockPages *ours, const MemoryMap *map, uint64_t address,
                      uint8_t *bytes);

/* The processor's time stamp counter, which the vDSO adds to what those pages say; or 0. */
uint64_t clock_read_counter(void);
