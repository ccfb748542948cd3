/* What is known of one process's memory: the pages that it has touched, and its live blocks. */
#pragma once

#include "profile/profile.h"

enum { SMALL_PAGE_SIZE = 4096 };

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t time;
    LocationId site;
} Block;

typedef struct ProcessMemory ProcessMemory;

ProcessMemory *process_memory_new(void);
void process_memory_free(ProcessMemory *memory);

/* Both forget the blocks that the range overlaps. */
void process_memory_allocate(ProcessMemory *memory, const Block *block);
void process_memory_release(ProcessMemory *memory, uint64_t start, uint64_t end);

const Block *process_memory_block_at(const ProcessMemory *memory, uint64_t address);

/* The kernel has mapped this range, so what was touched in it before may be gone. */
void process_memory_remap(ProcessMemory *memory, uint64_t start, uint64_t end, bool is_heap);

/*
 * Takes a fault on one small page, and tells whether it is a first touch: the page is new, or has
 * been mapped again since. Where other faults are common, `not_before` asks for more evidence: the
 * last touch must be older than it.
 */
bool process_memory_touch(ProcessMemory *memory, uint64_t address, uint64_t time,
                          uint64_t not_before);

/* The node that a touched page was last seen on, or -1. Setting it returns the one before. */
int process_memory_node(ProcessMemory *memory, uint64_t address);
int process_memory_set_node(ProcessMemory *memory, uint64_t address, int node);

/* Takes the process's pages off the counts by node. */
void process_memory_subtract(const ProcessMemory *memory, uint64_t *pages_by_node);
