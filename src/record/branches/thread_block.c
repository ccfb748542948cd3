#include "record/branches/thread_block.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
    WORD = sizeof(uint64_t),
    PAGE_WORDS = PAGE_BYTES / WORD,
    GLIBC_SECOND_SELF = 2, /* in words from the block's start */
    MUSL_CANARY = 5,
    MUSL_THREAD_ID = 6,
    MUSL_LAST_PAGES = 2,
    MUSL_REGION_PAGES = 8,
    MUSL_DATA_PAGES = 256,
};

/* Two pages, so that a block may start in the first and end in the second. */
typedef struct {
    uint64_t address;
    uint64_t words[2 * PAGE_WORDS];
} Window;

static void read_window(TargetMemory *memory, uint64_t address, Window *window)
{
    window->address = address - address % PAGE_BYTES;
    for (size_t page = 0; page < 2; page++) {
        uint8_t *bytes = (uint8_t *)&window->words[page * PAGE_WORDS];
        if (!target_memory_read_page(memory, window->address + page * PAGE_BYTES, bytes))
            memset(bytes, 0, PAGE_BYTES);
    }
}

static bool points_at_itself(const Window *window, size_t word)
{
    return window->words[word] == window->address + word * WORD;
}

/* glibc gives the kernel a list head that lies a little way into the block. */
static uint64_t find_glibc_block(TargetMemory *memory, uint64_t robust_list, Window *window)
{
    read_window(memory, robust_list - PAGE_BYTES, window);
    size_t head = (robust_list - window->address) / WORD;
    for (size_t word = head - GLIBC_SECOND_SELF; word > head - PAGE_WORDS / 2; word--) {
        if (points_at_itself(window, word) &&
            window->words[word + GLIBC_SECOND_SELF] == window->words[word])
            return window->words[word];
    }
    return 0;
}

static bool has_musl_loader(const MemoryMap *map)
{
    for (size_t i = 0; i < map->regions->len; i++) {
        const char *name = g_array_index(map->regions, Region, i).name;
        if (g_str_has_suffix(name, "/ld-musl-x86_64.so.1") || g_str_has_suffix(name, "/libc.so"))
            return true;
    }
    return false;
}

/* The loader leaves its first block behind if that is too small. Only the last gets a canary. */
static bool is_musl_block_in_use(const TargetMemory *memory, const uint64_t *block)
{
    return (pid_t)block[MUSL_THREAD_ID] == memory->tid &&
           (block[MUSL_CANARY] || !has_musl_loader(memory->map));
}

static uint64_t find_musl_block_in(TargetMemory *memory, uint64_t start, uint64_t end,
                                   Window *window)
{
    for (uint64_t page = start; page < end; page += PAGE_BYTES) {
        read_window(memory, page, window);
        for (size_t word = 0; word < PAGE_WORDS; word++) {
            if (points_at_itself(window, word) &&
                is_musl_block_in_use(memory, &window->words[word]))
                return window->words[word];
        }
    }
    return 0;
}

/* musl keeps it above a thread's stack, and the first thread's in static or small mapped data. */
static uint64_t find_musl_block(TargetMemory *memory, uint64_t stack_pointer, Window *window)
{
    const MemoryMap *map = memory->map;
    if (memory->tid != map->pid) {
        const Region *stack = memory_map_find(map, stack_pointer);
        return stack ? find_musl_block_in(memory, stack->end - MUSL_LAST_PAGES * PAGE_BYTES,
                                          stack->end, window)
                     : 0;
    }
    uint64_t base = 0;
    uint64_t allowance = MUSL_DATA_PAGES * PAGE_BYTES;
    for (size_t i = 0; i < map->regions->len && allowance && !base; i++) {
        const Region *region = &g_array_index(map->regions, Region, i);
        if (!region->writable || region->shared)
            continue;
        /* The library's static data is linked last. */
        uint64_t size = MIN(region->end - region->start, MUSL_REGION_PAGES * PAGE_BYTES);
        base = find_musl_block_in(memory, region->end - size, region->end, window);
        allowance -= MIN(size, allowance);
    }
    return base;
}

/* A starting process has no block yet, and some never get one: so look ever more rarely. */
static bool is_time_to_look_again(ThreadBlock *block)
{
    block->misses++;
    return (block->misses & (block->misses - 1)) == 0;
}

uint64_t thread_block_find(ThreadBlocks *blocks, TargetMemory *memory, uint64_t code_version,
                           uint64_t stack_pointer)
{
    ThreadBlock now = {.tid = memory->tid, .code_version = code_version};
    size_t length;
    if (syscall(SYS_get_robust_list, memory->tid, &now.robust_list, &length) < 0)
        return 0;
    ThreadBlock *known = &blocks->threads[memory->tid % REMEMBERED_THREADS];
    if (known->tid == now.tid && known->code_version == code_version &&
        known->robust_list == now.robust_list) {
        if (known->base || !is_time_to_look_again(known))
            return known->base;
        now.misses = known->misses;
    }

    Window window;
    if (now.robust_list > PAGE_BYTES)
        now.base = find_glibc_block(memory, now.robust_list, &window);
    if (!now.base)
        now.base = find_musl_block(memory, stack_pointer, &window);
    explicit_bzero(&window, sizeof window);
    *known = now;
    return now.base;
}
