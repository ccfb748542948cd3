#include "record/branches/clock_pages.h"

#include "base/cleanup.h"
#include "base/proc_maps.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PAGES = 64 };

/* The kernel's copy fails where ours would raise SIGBUS. */
static bool can_read(uint64_t address)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    bool is_readable = write(ends[1], (const void *)(uintptr_t)address, 1) == 1;
    close_fd(&ends[0]);
    close_fd(&ends[1]);
    return is_readable;
}

ClockPages clock_pages_find(void)
{
    ClockPages pages = {0};
    g_autoptr(ProcMaps) maps = proc_maps_open(getpid(), getpid());
    for (MapsEntry entry; proc_maps_next(maps, &entry);) {
        if (!g_str_has_prefix(entry.name, CLOCK_PAGES_PREFIX))
            continue;
        pages.start = pages.start ?: entry.start;
        for (uint64_t address = entry.start; address < entry.end; address += PAGE_BYTES) {
            uint64_t index = (address - pages.start) / PAGE_BYTES;
            if (index < MOST_PAGES && can_read(address))
                pages.readable |= UINT64_C(1) << index;
        }
    }
    return pages;
}

bool clock_pages_read(const ClockPages *ours, const MemoryMap *map, uint64_t address,
                      uint8_t *bytes)
{
    uint64_t index = (address - map->clock_pages) / PAGE_BYTES;
    if (!map->clock_pages || index >= MOST_PAGES || !(ours->readable >> index & 1))
        return false;
    const Region *region = memory_map_find(map, address);
    if (!region || !g_str_has_prefix(region->name, CLOCK_PAGES_PREFIX))
        return false;
    memcpy(bytes, (const void *)(uintptr_t)(ours->start + index * PAGE_BYTES), PAGE_BYTES);
    return true;
}

uint64_t clock_read_counter(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}
