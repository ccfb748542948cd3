#include "record/recorder.h"

#include "base/clock.h"
#include "record/perf_event.h"
#include "record/probe.h"
#include "record/tracker.h"
#include "support/test.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

static bool may_record(void)
{
    PerfSupport support;
    g_autoptr(GError) error = NULL;
    if (!perf_support_probe(&support, &error))
        g_test_skip(error->message);
    return support.allowed;
}

static uint64_t count_samples(const Profile *profile)
{
    uint64_t count = 0;
    for (size_t i = 0; i < profile->samples->len; i++)
        count += profile_sample(profile, i)->count;
    return count;
}

static void add_page_faults(void *data, const PerfRecord *record)
{
    *(size_t *)data += record->type == PERF_RECORD_SAMPLE;
}

TEST(windows_follow_one_another_and_hold_identified_modules)
{
    if (!may_record())
        return;
    char *argv[] = {"sh", "-c", "while :; do :; done", NULL};
    RecorderOptions options = {.target.command = &(ChildOptions){.argv = argv}, .user_only = true};
    g_autoptr(Recorder) recorder = recorder_start(&options, NULL);
    int64_t next_start = 0;
    for (int full_windows = 0; full_windows < 5;) {
        g_assert_cmpint(recorder_run(recorder, monotonic_seconds() + 0.01, -1), ==,
                        RECORDER_TIME_UP);
        g_autoptr(Profile) window = recorder_take(recorder);
        if (next_start)
            g_assert_cmpint(llabs(window->start_ns - next_start), <, NS_PER_SECOND);
        next_start = window->start_ns + window->duration_ns;
        full_windows += count_samples(window) > 0;
        for (ModuleId id = 0; id < window->modules->len; id++) {
            const Module *module = profile_module(window, id);
            g_assert_true(module->kind != MODULE_ELF || (module->build_id && !module->root));
        }
    }
    AUTO_FD int wake_fd = eventfd(1, EFD_CLOEXEC);
    g_assert_cmpint(recorder_run(recorder, 0, wake_fd), ==, RECORDER_WOKEN);
    child_kill(recorder_child(recorder));
    g_assert_cmpint(recorder_run(recorder, 0, -1), ==, RECORDER_TARGET_ENDED);
}

/* Unlike samples of time, page faults can be counted exactly. */
TEST(draining_again_and_again_loses_nothing_as_the_ring_wraps)
{
    enum { RING_SIZE = 64 << 10, PAGES = 50, ROUNDS = 200, OTHER_FAULTS = 2000 };
    if (!may_record())
        return;
    struct perf_event_attr attr = perf_event_software(PERF_COUNT_SW_PAGE_FAULTS);
    attr.sample_period = attr.exclude_kernel = attr.exclude_hv = 1;
    EventLayout layout = event_layout_of(&attr);
    g_autoptr(EventSet) event_set =
        event_set_new(&(RecordTarget){.pids = &(pid_t){getpid()}, .pid_count = 1}, RING_SIZE, NULL);
    g_assert_true(event_set_add(event_set, &attr, NULL) && event_set_begin(event_set, NULL));
    size_t page = getpagesize();
    char *memory = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t faults = 0;
    for (int round = 0; round < ROUNDS; round++) {
        madvise(memory, PAGES * page, MADV_DONTNEED);
        for (size_t i = 0; i < PAGES; i++)
            memory[i * page] = 1;
        event_set_drain(event_set, &layout, add_page_faults, &faults);
    }
    munmap(memory, PAGES * page);
    g_assert_cmpuint(faults, >=, PAGES * ROUNDS);
    g_assert_cmpuint(faults, <, PAGES * ROUNDS + OTHER_FAULTS);
}

static void observe_fork(Tracker *tracker, uint32_t pid)
{
    uint32_t fields[] = {pid, getpid(), pid, getpid(), 0, 0, pid, pid, 1, 0};
    PerfRecord record = {PERF_RECORD_FORK, .body = cursor_over(fields, sizeof fields)};
    struct perf_event_attr attr = perf_event_software(PERF_COUNT_SW_DUMMY);
    EventLayout layout = event_layout_of(&attr);
    tracker_observe(tracker, &record, &layout);
    tracker_tidy(tracker);
}

TEST(ended_processes_are_forgotten_and_living_ones_are_not)
{
    /* No process has an id as high. */
    enum { FIRST_PID = 1 << 23, FORKS = 5000 };
    if (!may_record())
        return;
    g_autoptr(EventSet) event_set =
        event_set_new(&(RecordTarget){.pids = &(pid_t){getpid()}, .pid_count = 1}, 0, NULL);
    g_autoptr(Tracker) tracker = tracker_new(event_set, NULL);
    for (uint32_t pid = FIRST_PID; pid < FIRST_PID + FORKS; pid++)
        observe_fork(tracker, pid);
    size_t remembered = 0;
    for (uint32_t pid = FIRST_PID; pid < FIRST_PID + FORKS; pid++)
        remembered += task_table_view(tracker_tasks(tracker), pid, pid, 0).maps != NULL;
    g_assert_cmpuint(remembered, >, 0);
    g_assert_cmpuint(remembered, <, 600);
    ThreadView own = task_table_view(tracker_tasks(tracker), getpid(), getpid(), 0);
    g_assert_nonnull(map_tree_find(own.maps, (uintptr_t)observe_fork));
}
