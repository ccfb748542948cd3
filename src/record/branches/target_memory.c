#include "record/branches/target_memory.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <sys/uio.h>

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_FILE_OR_SHARED (UINT64_C(1) << 61)

static int open_pagemap(pid_t tid)
{
    char path[sizeof "/proc/2147483647/pagemap"];
    g_snprintf(path, sizeof path, "/proc/%d/pagemap", tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void target_memory_init(TargetMemory *memory)
{
    *memory = (TargetMemory){.pagemap_fd = -1};
}

void target_memory_clear(TargetMemory *memory)
{
    close_fd(&memory->pagemap_fd);
    g_clear_pointer(&memory->map, memory_map_unref);
}

void target_memory_enter(TargetMemory *memory, MemoryMap *map, pid_t tid)
{
    if (memory->map != map || memory->pagemap_fd < 0) {
        target_memory_clear(memory);
        memory->map = memory_map_ref(map);
        memory->pagemap_fd = open_pagemap(tid);
    }
    memory->was_denied = memory->pagemap_fd < 0 && (errno == EACCES || errno == EPERM);
    memory->tid = tid;
    for (size_t i = 0; i < PAGEMAP_RUNS; i++)
        memory->runs[i].number_plus_one = 0;
}

static uint64_t pagemap_entry(TargetMemory *memory, uint64_t address)
{
    uint64_t page = address / PAGE_BYTES;
    uint64_t number = page / PAGEMAP_RUN;
    PagemapRun *run = &memory->runs[number % PAGEMAP_RUNS];
    if (run->number_plus_one != number + 1) {
        ssize_t got = pread(memory->pagemap_fd, run->entries, sizeof run->entries,
                            (off_t)(number * sizeof run->entries));
        if (got != sizeof run->entries)
            memset(run->entries, 0, sizeof run->entries);
        run->number_plus_one = number + 1;
    }
    return run->entries[page % PAGEMAP_RUN];
}

bool target_memory_may_read(TargetMemory *memory, uint64_t address)
{
    Region *region = memory_map_find(memory->map, address);
    if (region && (region->has_fault_handler || !region_is_ordinary(memory->map, region)))
        return false;
    /* The heap and the stacks grow without a new map, but a file must be in it. */
    uint64_t entry = pagemap_entry(memory, address);
    return (entry & PAGE_IS_PRESENT) && (region || !(entry & PAGE_IS_FILE_OR_SHARED));
}

size_t target_memory_read_pages(TargetMemory *memory, const uint64_t *addresses, size_t count,
                                uint8_t *bytes)
{
    struct iovec remote[MOST_PAGES_AT_ONCE];
    for (size_t i = 0; i < count; i++)
        remote[i] = (struct iovec){(void *)(uintptr_t)addresses[i], PAGE_BYTES};
    /* Unlike /proc/PID/mem, this call refuses a device's registers whatever we believe. */
    struct iovec local = {bytes, count * PAGE_BYTES};
    ssize_t got = count ? process_vm_readv(memory->tid, &local, 1, remote, count, 0) : 0;
    memory->was_denied |= got < 0 && errno == EPERM;
    return MAX(got, 0) / PAGE_BYTES;
}

bool target_memory_read_page(TargetMemory *memory, uint64_t address, uint8_t *bytes)
{
    return target_memory_may_read(memory, address) &&
           target_memory_read_pages(memory, &address, 1, bytes) == 1;
}

bool target_memory_is_allowed(pid_t pid)
{
    /* The kernel checks the permission first, and then finds that this address is its own. */
    char byte;
    struct iovec local = {&byte, 1};
    struct iovec remote = {(void *)(UINTPTR_MAX / 2 + 1), 1};
    if (process_vm_readv(pid, &local, 1, &remote, 1, 0) < 0 && errno != EFAULT)
        return false;
    AUTO_FD int pagemap = open_pagemap(pid);
    return pagemap >= 0;
}
