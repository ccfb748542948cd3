/*
 * The queue in shared memory through which preload/allocations.c tells the NUMA recorder of
 * allocations. Any thread of any process appends; only the recorder takes.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Holds the path of the shared memory. */
#define ALLOCATION_LOG_VARIABLE "PERFSMITH_ALLOCATION_LOG"

enum { ALLOCATION_LOG_ENTRIES = 1 << 18 };

typedef struct {
    _Atomic uint64_t sequence; /* its position plus one, once the rest is written */
    uint64_t time;             /* CLOCK_MONOTONIC */
    uint64_t address;
    uint64_t size;
    uint64_t return_address; /* 0 for a release */
    uint32_t pid;
} AllocationEntry;

/* The entries keep the counters, which different CPUs write, apart from each other. */
typedef struct {
    _Atomic uint64_t head;
    _Atomic uint64_t lost;
    AllocationEntry entries[ALLOCATION_LOG_ENTRIES];
    _Atomic uint64_t tail;
    uint64_t smallest_size;
} AllocationLog;
