/*
 * Usage: special_memory MILLISECONDS KIND [DEVICE]
 * Keeps reading one page, of this kind:
 *   plain     ordinary memory
 *   device    a mapping of DEVICE
 *   counter   a perf event's page
 *   handled   registered with userfaultfd, and present
 *   missing   registered, and dropped again and again; fails if any other thread faults on it
 * Exits with 77 if the kernel refuses that kind.
 */
#include "branchy.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, UNAVAILABLE = 77 };

static volatile char *page;
static int fault_fd;

static void *serve_faults(void *unused)
{
    for (struct uffd_msg message; read(fault_fd, &message, sizeof message) > 0;) {
        if (message.arg.pagefault.feat.ptid != (unsigned)getpid())
            _exit(1);
        ioctl(fault_fd, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){{(uintptr_t)page, PAGE}});
    }
    return unused;
}

static void handle_faults(void)
{
    fault_fd = (int)syscall(SYS_userfaultfd, 0);
    struct uffdio_api api = {UFFD_API, UFFD_FEATURE_THREAD_ID};
    struct uffdio_register range = {{(uintptr_t)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING};
    if (ioctl(fault_fd, UFFDIO_API, &api) < 0 || ioctl(fault_fd, UFFDIO_REGISTER, &range) < 0)
        exit(UNAVAILABLE);
    pthread_t thread;
    pthread_create(&thread, NULL, serve_faults, NULL);
}

static void read_often(void)
{
    for (int i = 0; i < 10000; i++) {
        sink = (unsigned char)*page;
        run_rounds(PERIOD);
    }
}

static void drop_and_read(void)
{
    madvise((void *)page, PAGE, MADV_DONTNEED);
    run_rounds(2000);
    sink = (unsigned char)*page;
}

static int open_kind(const char *kind, const char *device)
{
    struct perf_event_attr event = {PERF_TYPE_SOFTWARE, sizeof event, PERF_COUNT_SW_DUMMY,
                                    .exclude_kernel = 1};
    if (strcmp(kind, "counter") == 0)
        return (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    return open(strcmp(kind, "device") == 0 ? device : "/dev/zero", O_RDWR);
}

int main(int argc, char **argv)
{
    const char *kind = argv[2];
    int sharing = strcmp(kind, "counter") == 0 ? MAP_SHARED : MAP_PRIVATE;
    int is_missing = strcmp(kind, "missing") == 0;
    int is_handled = is_missing || strcmp(kind, "handled") == 0;
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, sharing | (is_handled ? MAP_ANONYMOUS : 0),
                open_kind(kind, argv[argc - 1]), 0);
    if (page == MAP_FAILED)
        return UNAVAILABLE;
    if (is_handled)
        handle_faults();
    /* New code makes the recorder look at the process again at once. */
    munmap(mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
    repeat_for(strtol(argv[1], NULL, 10), is_missing ? drop_and_read : read_often);
    return 0;
}
