/*
 * Preloaded by `perfsmith numa record`: passes every allocation on to the program's own allocator,
 * and logs where the larger ones were made. It never blocks; a full log only counts a loss.
 */
#include "allocation_log.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CALLER __builtin_return_address(0)
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

enum { NS_PER_SECOND = 1000000000, CACHED_CALLERS = 64 };

typedef void *(*OperatorNew)(size_t size, uintptr_t second, uintptr_t third);

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void (*free)(void *);
    size_t (*usable_size)(void *); /* or NULL */
    void *(*mmap)(void *, size_t, int, int, int, off_t);
    int (*munmap)(void *, size_t);
    atomic_bool is_found;
} next;

static AllocationLog *shared_log;
static THREAD_LOCAL bool is_finding;

static bool in_same_library(void *first, void *second)
{
    Dl_info one;
    Dl_info other;
    return dladdr(first, &one) && dladdr(second, &other) && one.dli_fbase == other.dli_fbase;
}

/* False in a call that dlsym() itself makes, which copes with a failed allocation. */
static bool find_next(void)
{
    if (next.is_found || is_finding)
        return next.is_found;
    is_finding = true;
    next.malloc = dlsym(RTLD_NEXT, "malloc");
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
    next.memalign = dlsym(RTLD_NEXT, "memalign");
    next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
    next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    next.free = dlsym(RTLD_NEXT, "free");
    next.mmap = dlsym(RTLD_NEXT, "mmap");
    next.munmap = dlsym(RTLD_NEXT, "munmap");
    void *usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
    next.usable_size = in_same_library(usable_size, next.free) ? usable_size : NULL;
    next.is_found = true;
    is_finding = false;
    return true;
}

__attribute__((constructor)) static void open_log(void)
{
    int saved = errno;
    const char *path = getenv(ALLOCATION_LOG_VARIABLE);
    int fd = path && find_next() ? open(path, O_RDWR | O_CLOEXEC) : -1;
    struct stat status;
    /* After the recorder has ended, its pid and descriptor may be another file's. */
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size == sizeof *shared_log) {
        void *memory =
            next.mmap(NULL, sizeof *shared_log, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        shared_log = memory == MAP_FAILED ? NULL : memory;
    }
    if (fd >= 0)
        close(fd);
    errno = saved;
}

static void append(const void *address, size_t size, const void *return_address)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint32_t pid = getpid();
    uint64_t position = shared_log->head;
    do {
        if ((int64_t)(position - shared_log->tail) >= ALLOCATION_LOG_ENTRIES) {
            shared_log->lost++;
            return;
        }
    } while (!atomic_compare_exchange_weak(&shared_log->head, &position, position + 1));
    AllocationEntry *entry = &shared_log->entries[position % ALLOCATION_LOG_ENTRIES];
    entry->time = now.tv_sec * (uint64_t)NS_PER_SECOND + now.tv_nsec;
    entry->address = (uintptr_t)address;
    entry->size = size;
    entry->return_address = (uintptr_t)return_address;
    entry->pid = pid;
    atomic_store_explicit(&entry->sequence, position + 1, memory_order_release);
}

static void *note_block(void *block, size_t size, const void *return_address)
{
    if (block && shared_log && size >= shared_log->smallest_size)
        append(block, size, return_address);
    return block;
}

/* Before the block is given back, so that its next owner's entry comes after this one. */
static void note_release(void *block)
{
    if (block && shared_log &&
        (!next.usable_size || next.usable_size(block) >= shared_log->smallest_size))
        append(block, 1, NULL);
}

/* The parameters have the names that the C library's headers give them. */

void *malloc(size_t size)
{
    return find_next() ? note_block(next.malloc(size), size, CALLER) : NULL;
}

void *calloc(size_t nmemb, size_t size)
{
    return find_next() ? note_block(next.calloc(nmemb, size), nmemb * size, CALLER) : NULL;
}

void *realloc(void *ptr, size_t size)
{
    if (!find_next())
        return NULL;
    note_release(ptr);
    return note_block(next.realloc(ptr, size), size, CALLER);
}

void *memalign(size_t alignment, size_t size)
{
    return find_next() ? note_block(next.memalign(alignment, size), size, CALLER) : NULL;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return find_next() ? note_block(next.aligned_alloc(alignment, size), size, CALLER) : NULL;
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    int failure = find_next() ? next.posix_memalign(memptr, alignment, size) : ENOMEM;
    if (!failure)
        note_block(*memptr, size, CALLER);
    return failure;
}

void free(void *ptr)
{
    if (!find_next())
        return;
    note_release(ptr);
    next.free(ptr);
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    if (!find_next())
        return (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
    void *block = next.mmap(addr, len, prot, flags, fd, offset);
    return block == MAP_FAILED ? block : note_block(block, len, CALLER);
}

void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

int munmap(void *addr, size_t len)
{
    if (!find_next())
        return (int)syscall(SYS_munmap, addr, len);
    note_block(addr, len, NULL);
    return next.munmap(addr, len);
}

static void *new_by_malloc(size_t size, uintptr_t second, uintptr_t third)
{
    (void)second;
    (void)third;
    void *block = malloc(size ? size : 1);
    if (!block)
        abort();
    return block;
}

/* A C++ runtime that was loaded privately, as by a plugin, is known only to its users. */
static OperatorNew find_private_new(const char *name, const void *caller, OperatorNew own)
{
    static THREAD_LOCAL struct {
        const void *caller;
        const char *name;
        OperatorNew function;
    } cache[CACHED_CALLERS];
    size_t slot = (uintptr_t)caller % CACHED_CALLERS;
    if (cache[slot].caller == caller && cache[slot].name == name)
        return cache[slot].function;
    Dl_info info;
    void *library = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    OperatorNew function = library ? dlsym(library, name) : NULL;
    if (!function || function == own) {
        library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
        function = library ? (OperatorNew)dlsym(library, name) : new_by_malloc;
    }
    cache[slot].caller = caller;
    cache[slot].name = name;
    cache[slot].function = function;
    return function;
}

/*
 * The runtime's operator calls malloc(), which logs the runtime as the site; the entry here comes
 * later and replaces that. All forms take at most three arguments in registers.
 */
#define OPERATOR_NEW(name)                                                              \
    void *name(size_t size, uintptr_t second, uintptr_t third);                         \
    void *name(size_t size, uintptr_t second, uintptr_t third)                          \
    {                                                                                   \
        static _Atomic(OperatorNew) global;                                             \
        static atomic_bool was_sought;                                                  \
        if (!was_sought) {                                                              \
            global = (OperatorNew)dlsym(RTLD_NEXT, #name);                              \
            was_sought = true;                                                          \
        }                                                                               \
        OperatorNew function = global ? global : find_private_new(#name, CALLER, name); \
        return note_block(function(size, second, third), size, CALLER);                 \
    }

OPERATOR_NEW(_Znwm)
OPERATOR_NEW(_Znam)
OPERATOR_NEW(_ZnwmRKSt9nothrow_t)
OPERATOR_NEW(_ZnamRKSt9nothrow_t)
