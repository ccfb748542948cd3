#include "base/clock.h"
#include "record/branches/handler_search.h"
#include "record/branches/processes.h"
#include "record/branches/target_memory.h"
#include "support/test.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { MANY_DESCRIPTORS = 700, MOST_SAMPLES = 10 };

/* This process, as look-ahead sees it at samples whose times the test chooses. */
typedef struct {
    Processes *processes;
    Snapshot snapshot;
    GArray *descriptors;
    char *pages;
    int fault_fd;
} Watched;

static void close_item(void *fd)
{
    close_fd(fd);
}

static Watched watch_self(size_t descriptor_count)
{
    Watched watched = {
        .processes = processes_new(),
        .snapshot = {.pid = getpid(), .tid = getpid(), .time = NS_PER_SECOND},
        .descriptors = g_array_new(FALSE, FALSE, sizeof(int)),
        .pages =
            mmap(NULL, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .fault_fd = -1,
    };
    g_array_set_clear_func(watched.descriptors, close_item);
    for (size_t i = 0; i < descriptor_count; i++)
        g_array_append_vals(watched.descriptors, &(int){open("/dev/null", O_RDONLY | O_CLOEXEC)},
                            1);
    return watched;
}

static void watched_clear(Watched *watched)
{
    processes_free(watched->processes);
    g_array_unref(watched->descriptors);
    close_fd(&watched->fault_fd);
    munmap(watched->pages, 2 * PAGE_BYTES);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Watched, watched_clear)

static bool register_page(Watched *watched, size_t page)
{
    if (watched->fault_fd < 0) {
        watched->fault_fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
        ioctl(watched->fault_fd, UFFDIO_API, &(struct uffdio_api){UFFD_API});
    }
    struct uffdio_register range = {{(uintptr_t)watched->pages + page * PAGE_BYTES, PAGE_BYTES},
                                    UFFDIO_REGISTER_MODE_MISSING};
    if (ioctl(watched->fault_fd, UFFDIO_REGISTER, &range) == 0)
        return true;
    g_test_skip("the kernel refuses userfaultfd");
    return false;
}

static bool is_small(void)
{
    g_autoptr(MemoryMap) map = memory_map_read(getpid(), getpid(), false);
    if (map->resident_bytes < SMALL_PROCESS_BYTES - SMALL_PROCESS_BYTES / 8)
        return true;
    g_test_skip("earlier tests have made this process too large; run this file alone");
    return false;
}

/* Whether the first burst that is allowed, `delay` later, would keep away from the page. */
static bool is_avoided(Watched *watched, size_t page, uint64_t delay)
{
    watched->snapshot.time += delay;
    g_autoptr(MemoryMap) map = NULL;
    uint64_t version;
    for (int i = 0; i < MOST_SAMPLES && !map; i++)
        processes_find(watched->processes, &watched->snapshot, &map, &version);
    g_assert_nonnull(map);
    return memory_map_find(map, (uintptr_t)watched->pages + page * PAGE_BYTES)->has_fault_handler;
}

TEST(a_new_userfaultfd_is_found_within_a_second_and_its_next_range_at_once)
{
    g_auto(Watched) watched = watch_self(0);
    g_assert_false(is_avoided(&watched, 0, 0));
    if (!is_small() || !register_page(&watched, 0))
        return;
    g_assert_true(is_avoided(&watched, 0, NS_PER_SECOND));
    g_assert_false(is_avoided(&watched, 1, 1));
    register_page(&watched, 1);
    g_assert_true(is_avoided(&watched, 1, 1));
}

static void send_descriptor(int socket, int fd)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof fd)];
    } control = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    g_assert_cmpint(sendmsg(socket, &message, 0), ==, 0);
}

TEST(a_range_is_found_though_its_descriptor_was_passed_on)
{
    g_auto(Watched) watched = watch_self(0);
    if (!is_small() || !register_page(&watched, 0))
        return;
    int sockets[2];
    g_assert_cmpint(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, sockets), ==, 0);
    g_array_append_vals(watched.descriptors, sockets, 2);
    send_descriptor(sockets[0], watched.fault_fd);
    close_fd(&watched.fault_fd);
    g_assert_true(is_avoided(&watched, 0, 0));
}

TEST(a_read_would_not_wake_a_handler_that_was_not_found)
{
    g_auto(Watched) watched = watch_self(0);
    watched.pages[PAGE_BYTES] = 1;
    if (!register_page(&watched, 0))
        return;
    g_autoptr(MemoryMap) map = memory_map_read(getpid(), getpid(), false);
    TargetMemory memory;
    target_memory_init(&memory);
    target_memory_enter(&memory, map, getpid());
    g_assert_false(target_memory_may_read(&memory, (uintptr_t)watched.pages));
    g_assert_true(target_memory_may_read(&memory, (uintptr_t)watched.pages + PAGE_BYTES));
    target_memory_clear(&memory);
}

TEST(a_large_process_is_not_read_before_all_its_descriptors_are_known)
{
    g_auto(Watched) watched = watch_self(MANY_DESCRIPTORS);
    if (!register_page(&watched, 0))
        return;
    void *ballast = mmap(NULL, SMALL_PROCESS_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    g_assert_true(is_avoided(&watched, 0, 0));
    g_assert_false(is_avoided(&watched, 1, 0));
    munmap(ballast, SMALL_PROCESS_BYTES);
}
