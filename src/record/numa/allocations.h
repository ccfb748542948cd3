/* The recorder's end of the preloaded allocation library. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    uint64_t time;
    uint64_t address;
    uint64_t size;
    uint64_t return_address; /* 0 when the range is released */
    uint32_t pid;
} Allocation;

typedef struct Allocations Allocations;

/* Blocks below `smallest_size` are not logged. */
Allocations *allocations_new(uint64_t smallest_size, GError **error);
void allocations_free(Allocations *allocations);

/* Our own environment, with the library preloaded. */
GStrv allocations_environment(const Allocations *allocations);

/* Whether the path of a mapping is that of the library. */
bool allocations_is_library(const char *path);

/* Takes the next entry, unless it is later than `time` or is still being written. */
bool allocations_next(Allocations *allocations, uint64_t time, Allocation *allocation);

uint64_t allocations_lost(const Allocations *allocations);
