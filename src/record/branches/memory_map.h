/* What a process had mapped at one moment, and which of that look-ahead may read. */
#pragma once

#include "lookahead/interpreter.h"

#include <sys/types.h>

#define CLOCK_PAGES_PREFIX "[vvar"

typedef struct {
    uint64_t start, end;
    uint64_t inode;
    const char *name; /* empty for anonymous memory */
    bool writable, executable, shared;
    bool has_fault_handler;  /* registered with userfaultfd */
    _Atomic int is_ordinary; /* 0 until region_is_ordinary() has looked */
} Region;

/* Counted, and for any number of threads. */
typedef struct {
    pid_t pid;
    char *text;
    GArray *regions; /* of Region, by address */
    uint64_t resident_bytes;
    uint64_t clock_pages; /* where they start; 0 unless its clocks are ours. See clock_pages.h. */
    bool has_shadow_stack;
    bool has_flags;         /* without them, no region is known to have a fault handler */
    bool has_fault_handler; /* in any region */
} MemoryMap;

/*
 * NULL, with errno set, if the process has gone or may not be read. For the flags the kernel walks
 * all of its pages.
 */
MemoryMap *memory_map_read(pid_t pid, pid_t tid, bool with_flags);
MemoryMap *memory_map_ref(MemoryMap *map);
void memory_map_unref(MemoryMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryMap, memory_map_unref)

Region *memory_map_find(const MemoryMap *map, uint64_t address);

/* Whether it is plain memory or a regular file, and no device. */
bool region_is_ordinary(const MemoryMap *map, Region *region);

CodeKind memory_map_code_kind(const MemoryMap *map, uint64_t address);

/* Whether it has code from a file whose path is a key of `paths`. */
bool memory_map_runs_any(const MemoryMap *map, GHashTable *paths);
