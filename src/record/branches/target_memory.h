/*
 * Reads another process's pages without any effect on it. Only pages that are in memory are read,
 * so no read raises a fault: none waits for a disk, wakes a userfaultfd handler or calls a driver.
 * Mappings of devices and those known to have a fault handler are not read at all.
 */
#pragma once

#include "record/branches/memory_map.h"

enum { PAGEMAP_RUN = 8, PAGEMAP_RUNS = 64, MOST_PAGES_AT_ONCE = 32 };

/* What /proc/PID/pagemap said of some neighbouring pages. */
typedef struct {
    uint64_t number_plus_one;
    uint64_t entries[PAGEMAP_RUN];
} PagemapRun;

typedef struct {
    MemoryMap *map;
    pid_t tid;
    int pagemap_fd;
    bool was_denied;
    PagemapRun runs[PAGEMAP_RUNS];
} TargetMemory;

void target_memory_init(TargetMemory *memory);
void target_memory_clear(TargetMemory *memory);

/* Turns to a thread of the map's process, for one burst. */
void target_memory_enter(TargetMemory *memory, MemoryMap *map, pid_t tid);

bool target_memory_read_page(TargetMemory *memory, uint64_t address, uint8_t *bytes);

/* The same in two steps, for several pages. Returns how many were read, from the first on. */
bool target_memory_may_read(TargetMemory *memory, uint64_t address);
size_t target_memory_read_pages(TargetMemory *memory, const uint64_t *addresses, size_t count,
                                uint8_t *bytes);

/* Whether we may read the process, found without reading it; errno says why not. */
bool target_memory_is_allowed(pid_t pid);
