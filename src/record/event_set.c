#include "record/event_set.h"

#include "base/cleanup.h"
#include "record/perf_event.h"
#include "record/procfs.h"
#include "record/target_cgroup.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

enum {
    SMALLEST_RING = 64 << 10,
    ATTACH_ATTEMPTS = 5,
};

/* How much more time the target's tasks may have than their cgroup before one has surely left. */
#define LEEWAY_NS (20 * INT64_C(1000000))
#define LEEWAY_SHARE 0.02

typedef enum {
    ROLE_PLAIN,
    ROLE_BY_CGROUP, /* runs while the target is sampled through its cgroup */
    ROLE_BY_TASK,   /* takes over from that */
    ROLE_TASK_CLOCK,
    ROLE_CGROUP_CLOCK,
} EventRole;

typedef struct {
    int fd;
    EventRole role;
    bool is_pausable;
} OpenEvent;

struct EventSet {
    OpenTarget *target;
    TargetCgroup *cgroup; /* or NULL */
    EventSet *first;      /* which owns those two, if this one is beside it; or NULL */
    EventSet *beside;     /* or NULL */
    GPtrArray *rings;
    GArray *events; /* of OpenEvent */

    GMutex lock; /* of what follows */
    bool is_running;
    bool is_by_cgroup;
    bool is_paused;
};

static void close_event(void *item)
{
    OpenEvent *event = item;
    close_fd(&event->fd);
}

static bool open_rings_of_size(EventSet *set, size_t size, GError **error)
{
    g_autoptr(GArray) cpus = procfs_online_cpus();
    g_ptr_array_set_size(set->rings, 0);
    for (size_t i = 0; i < cpus->len; i++) {
        Ring *ring = ring_open(g_array_index(cpus, int, i), size, error);
        if (!ring)
            return false;
        g_ptr_array_add(set->rings, ring);
    }
    return true;
}

static bool open_rings(EventSet *set, size_t size, GError **error)
{
    for (; size > SMALLEST_RING; size /= 2) {
        if (open_rings_of_size(set, size, NULL))
            return true;
    }
    return open_rings_of_size(set, SMALLEST_RING, error);
}

/* The usual limit of 1024 is less than the threads of one server times its CPUs. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static EventSet *empty_set(void)
{
    EventSet *set = g_new0(EventSet, 1);
    set->rings = g_ptr_array_new_with_free_func((GDestroyNotify)ring_free);
    set->events = g_array_new(FALSE, FALSE, sizeof(OpenEvent));
    g_array_set_clear_func(set->events, close_event);
    g_mutex_init(&set->lock);
    return set;
}

EventSet *event_set_new(const RecordTarget *target, size_t ring_size, GError **error)
{
    g_autoptr(EventSet) set = empty_set();
    set->target = open_target_new(target, error);
    if (!set->target)
        return NULL;
    if (!set->target->child)
        allow_many_descriptors();
    return open_rings(set, ring_size, error) ? g_steal_pointer(&set) : NULL;
}

EventSet *event_set_new_beside(EventSet *first, size_t ring_size, GError **error)
{
    g_autoptr(EventSet) set = empty_set();
    set->first = first;
    first->beside = set;
    set->target = first->target;
    /* Its records are not drained, so nothing would keep a stranger's out. */
    if (first->cgroup && target_cgroup_is_private(first->cgroup))
        set->cgroup = first->cgroup;
    set->is_by_cgroup = set->cgroup;
    return open_rings(set, ring_size, error) ? g_steal_pointer(&set) : NULL;
}

void event_set_free(EventSet *set)
{
    g_array_unref(set->events);
    g_ptr_array_unref(set->rings);
    if (set->first) {
        set->first->beside = NULL;
    } else {
        g_clear_pointer(&set->target, open_target_free);
        g_clear_pointer(&set->cgroup, target_cgroup_free);
    }
    g_mutex_clear(&set->lock);
    g_free(set);
}

typedef struct {
    struct perf_event_attr attr;
    EventRole role;
    bool is_pausable;
} WantedEvent;

/* `subject` is what perf_event_open() takes as its pid. False with errno set. */
static bool open_on_every_cpu(EventSet *set, const WantedEvent *wanted, pid_t subject,
                              unsigned long flags)
{
    /* It writes no records, so one descriptor serves for all CPUs. */
    bool needs_ring = wanted->role != ROLE_TASK_CLOCK;
    for (size_t i = 0; i < (needs_ring ? set->rings->len : 1); i++) {
        const Ring *ring = set->rings->pdata[i];
        OpenEvent event = {
            .fd = perf_event_open(&wanted->attr, subject, needs_ring ? ring->cpu : -1, flags),
            .role = wanted->role,
            .is_pausable = wanted->is_pausable,
        };
        if (event.fd < 0)
            return false;
        g_array_append_val(set->events, event);
        if (needs_ring && ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
            return false;
    }
    return true;
}

static bool has_new_thread(const GArray *before, pid_t pid)
{
    g_autoptr(GArray) now = procfs_threads(pid);
    size_t old = 0;
    for (size_t i = 0; i < now->len; i++) {
        int tid = g_array_index(now, int, i);
        while (old < before->len && g_array_index(before, int, old) < tid)
            old++;
        if (old == before->len || g_array_index(before, int, old) != tid)
            return true;
    }
    return false;
}

static bool attach_process(EventSet *set, const WantedEvent *wanted, pid_t pid, GError **error)
{
    size_t first = set->events->len;
    /* A thread born meanwhile may or may not have inherited the events, so start again. */
    for (int attempt = 0; attempt < ATTACH_ATTEMPTS; attempt++) {
        g_array_set_size(set->events, first);
        g_autoptr(GArray) threads = procfs_threads(pid);
        for (size_t i = 0; i < threads->len; i++) {
            if (open_on_every_cpu(set, wanted, g_array_index(threads, int, i), 0) || errno == ESRCH)
                continue;
            perf_event_explain(SCOPE_OTHER_PROCESS, error);
            g_prefix_error(error, "cannot record process %d: ", pid);
            return false;
        }
        if (!has_new_thread(threads, pid))
            break;
    }
    return true;
}

static bool attach_cgroup(EventSet *set, const WantedEvent *wanted, const char *folder,
                          GError **error)
{
    AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open the cgroup %s", folder);
    if (open_on_every_cpu(set, wanted, fd, PERF_FLAG_PID_CGROUP))
        return true;
    if (errno == ENOENT || errno == EBADF)
        return fail(error, ERROR_UNSUPPORTED,
                    "cannot record the cgroup %s: cgroup2 lacks the perf_event controller; enable "
                    "any controller in the root's cgroup.subtree_control or, if cgroup v1 has "
                    "perf_event, boot with cgroup_no_v1=perf_event",
                    folder);
    return perf_event_explain(SCOPE_CPU, error);
}

static bool attach_target(EventSet *set, WantedEvent wanted, GError **error)
{
    const OpenTarget *target = set->target;
    wanted.attr.inherit = target->child || target->pids->len > 0;
    wanted.attr.enable_on_exec = target->child && wanted.role != ROLE_BY_TASK;
    if (target->child)
        return open_on_every_cpu(set, &wanted, child_pid(target->child), 0) ||
               perf_event_explain(SCOPE_OWN_PROCESS, error);
    if (target->is_machine)
        return open_on_every_cpu(set, &wanted, -1, 0) || perf_event_explain(SCOPE_CPU, error);
    for (size_t i = 0; i < target->pids->len; i++) {
        if (!attach_process(set, &wanted, g_array_index(target->pids, int, i), error))
            return false;
    }
    for (size_t i = 0; i < target->cgroups->len; i++) {
        if (!attach_cgroup(set, &wanted, target->cgroups->pdata[i], error))
            return false;
    }
    return true;
}

static bool attach_target_cgroup(EventSet *set, const WantedEvent *wanted, GError **error)
{
    return open_on_every_cpu(set, wanted, target_cgroup_fd(set->cgroup), PERF_FLAG_PID_CGROUP) ||
           perf_event_explain(SCOPE_CPU, error);
}

bool event_set_cover_short_tasks(EventSet *set, GError **error)
{
    const OpenTarget *target = set->target;
    if (!target->child && target->pids->len == 0)
        return true;
    WantedEvent clock = {perf_event_software(PERF_COUNT_SW_TASK_CLOCK), ROLE_TASK_CLOCK};
    /* Anyone may ask so, and a clock counts kernel time all the same. */
    clock.attr.exclude_kernel = clock.attr.exclude_hv = 1;
    if (!attach_target(set, clock, error))
        return false;
    set->cgroup = target->child ? target_cgroup_of_command(child_pid(target->child))
                                : target_cgroup_of_processes(target->pids);
    set->is_by_cgroup = set->cgroup;
    clock.attr.config = PERF_COUNT_SW_CPU_CLOCK;
    clock.role = ROLE_CGROUP_CLOCK;
    return !set->cgroup || attach_target_cgroup(set, &clock, error);
}

bool event_set_add(EventSet *set, const struct perf_event_attr *attr, GError **error)
{
    return attach_target(set, (WantedEvent){*attr, ROLE_PLAIN}, error);
}

bool event_set_add_sampler(EventSet *set, const struct perf_event_attr *attr, bool is_pausable,
                           GError **error)
{
    if (!set->cgroup)
        return attach_target(set, (WantedEvent){*attr, ROLE_PLAIN, is_pausable}, error);
    return attach_target_cgroup(set, &(WantedEvent){*attr, ROLE_BY_CGROUP, is_pausable}, error) &&
           attach_target(set, (WantedEvent){*attr, ROLE_BY_TASK, is_pausable}, error);
}

static void switch_event(const EventSet *set, const OpenEvent *event)
{
    bool is_on = set->is_running && !(event->is_pausable && set->is_paused) &&
                 event->role != (set->is_by_cgroup ? ROLE_BY_TASK : ROLE_BY_CGROUP);
    ioctl(event->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* Switches the events of one role on or off, as the set's state asks. */
static void switch_role(const EventSet *set, EventRole role)
{
    for (size_t i = 0; i < set->events->len; i++) {
        if (g_array_index(set->events, OpenEvent, i).role == role)
            switch_event(set, &g_array_index(set->events, OpenEvent, i));
    }
}

void event_set_pause(EventSet *set, bool paused)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    set->is_paused = paused;
    EventRole resting = set->is_by_cgroup ? ROLE_BY_TASK : ROLE_BY_CGROUP;
    for (size_t i = 0; i < set->events->len; i++) {
        const OpenEvent *event = &g_array_index(set->events, OpenEvent, i);
        if (event->is_pausable && event->role != resting)
            switch_event(set, event);
    }
}

bool event_set_filter(EventSet *set, const char *filter, GError **error)
{
    for (size_t i = 0; i < set->events->len; i++) {
        int fd = g_array_index(set->events, OpenEvent, i).fd;
        if (ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0)
            return fail_errno(error, "cannot filter a tracepoint");
    }
    return true;
}

static void start_events(EventSet *set)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    set->is_running = true;
    switch_role(set, ROLE_CGROUP_CLOCK);
    switch_role(set, ROLE_BY_CGROUP);
    /* A command's exec enables the others. */
    if (!set->target->child || set->first) {
        switch_role(set, ROLE_TASK_CLOCK);
        switch_role(set, ROLE_PLAIN);
    }
}

bool event_set_begin(EventSet *set, GError **error)
{
    start_events(set);
    if (set->target->child && !child_release(set->target->child, error))
        return false;
    /* Only now, since before its exec the command is a copy of us. */
    if (set->beside)
        start_events(set->beside);
    return true;
}

void event_set_stop(EventSet *set)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    set->is_running = false;
    switch_role(set, ROLE_TASK_CLOCK);
    for (size_t i = 0; i < set->events->len; i++)
        switch_event(set, &g_array_index(set->events, OpenEvent, i));
}

const GPtrArray *event_set_rings(const EventSet *set)
{
    return set->rings;
}

Child *event_set_child(const EventSet *set)
{
    return set->target->child;
}

const GPtrArray *event_set_cgroups(const EventSet *set)
{
    return set->target->cgroups;
}

GArray *event_set_running_processes(const EventSet *set)
{
    return open_target_processes(set->target);
}

RecorderStop event_set_wait(EventSet *set, double seconds, bool watch_rings, int wake_fd,
                            const Monitor *monitor)
{
    enum { CANCEL, EXIT, WAKE, FIRST_RING };
    OpenTarget *target = set->target;
    if (target->pids->len && !target->exit_fds->len)
        return RECORDER_TARGET_ENDED;
    size_t count = FIRST_RING + (watch_rings ? set->rings->len : 0);
    g_autofree struct pollfd *waits = g_new0(struct pollfd, count);
    waits[CANCEL].fd = monitor_cancel_fd(monitor);
    waits[EXIT].fd = open_target_exit_fd(target);
    waits[WAKE].fd = wake_fd;
    for (size_t i = 0; i < count; i++) {
        waits[i].events = POLLIN;
        if (i >= FIRST_RING)
            waits[i].fd = ((const Ring *)set->rings->pdata[i - FIRST_RING])->fd;
    }
    poll(waits, count, (int)ceil(CLAMP(seconds * 1000, 0, G_MAXINT)));

    if (waits[CANCEL].revents)
        return RECORDER_CANCELLED;
    if (waits[EXIT].revents && !target->child)
        g_array_remove_index_fast(target->exit_fds, 0);
    if (waits[EXIT].revents && !target->exit_fds->len)
        return RECORDER_TARGET_ENDED;
    return waits[WAKE].revents ? RECORDER_WOKEN : RECORDER_TIME_UP;
}

typedef struct {
    uint64_t value;
    uint64_t lost;
} EventCounts;

/* The sum over the events of one role, with those that tasks have inherited from them. */
static EventCounts count_role(const EventSet *set, EventRole role)
{
    EventCounts total = {0};
    for (size_t i = 0; i < set->events->len; i++) {
        const OpenEvent *event = &g_array_index(set->events, OpenEvent, i);
        EventCounts counts = {0};
        if (event->role == role && read(event->fd, &counts, sizeof counts) > 0) {
            total.value += counts.value;
            total.lost += counts.lost;
        }
    }
    return total;
}

static EventCounts count_samplers(const EventSet *set)
{
    EventCounts total = {0};
    for (EventRole role = ROLE_PLAIN; role <= ROLE_BY_TASK; role++) {
        EventCounts counts = count_role(set, role);
        total.value += counts.value;
        total.lost += counts.lost;
    }
    return total;
}

uint64_t event_set_count_lost(const EventSet *set)
{
    return count_samplers(set).lost;
}

uint64_t event_set_count(const EventSet *set)
{
    bool counts_strangers = set->cgroup && !target_cgroup_is_private(set->cgroup);
    return counts_strangers ? 0 : count_samplers(set).value;
}

uint64_t event_set_cpu_ns(const EventSet *set)
{
    return count_role(set, ROLE_TASK_CLOCK).value;
}

bool event_set_is_by_cgroup(const EventSet *set)
{
    return set->is_by_cgroup;
}

static void sample_by_task(EventSet *set)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    set->is_by_cgroup = false;
    switch_role(set, ROLE_BY_CGROUP);
    switch_role(set, ROLE_BY_TASK);
}

/* As under sudo, systemd-run or a container runtime. */
static bool has_left_cgroup(const EventSet *set)
{
    double task_ns = (double)event_set_cpu_ns(set);
    double cgroup_ns = (double)count_role(set, ROLE_CGROUP_CLOCK).value;
    return task_ns - cgroup_ns > LEEWAY_NS + LEEWAY_SHARE * task_ns;
}

typedef struct {
    TargetCgroup *cgroup;
    const EventLayout *layout;
    RecordHandler handle;
    void *data;
} Filter;

static void handle_if_admitted(void *data, const PerfRecord *record)
{
    const Filter *filter = data;
    if (target_cgroup_admits(filter->cgroup, record, filter->layout))
        filter->handle(filter->data, record);
}

void event_set_drain(EventSet *set, const EventLayout *layout, RecordHandler handle, void *data)
{
    if (!set->is_by_cgroup) {
        rings_drain(set->rings, layout, handle, data);
        return;
    }
    rings_drain(set->rings, layout, handle_if_admitted,
                &(Filter){set->cgroup, layout, handle, data});
    if (!set->is_running || !has_left_cgroup(set))
        return;
    sample_by_task(set);
    if (set->beside)
        sample_by_task(set->beside);
}
