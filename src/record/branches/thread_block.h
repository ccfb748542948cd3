/*
 * Finds a thread's FS base, which samples lack, and which every stack canary and thread-local
 * variable needs. It points at the C library's thread block, whose first word is its own address.
 */
#pragma once

#include "record/branches/target_memory.h"

enum { REMEMBERED_THREADS = 256 };

typedef struct {
    pid_t tid;
    uint64_t code_version;
    uint64_t robust_list;
    uint64_t base;
    uint64_t misses; /* the bursts that have gone without a base */
} ThreadBlock;

/* Zeroed, it is empty and ready. */
typedef struct {
    ThreadBlock threads[REMEMBERED_THREADS];
} ThreadBlocks;

/* For the thread that `memory` has entered. 0 if it cannot be found. */
uint64_t thread_block_find(ThreadBlocks *blocks, TargetMemory *memory, uint64_t code_version,
                           uint64_t stack_pointer);
