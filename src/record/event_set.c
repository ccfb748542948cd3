#include "record/event_set.h"

#include "base/cleanup.h"
#include "record/cgroups.h"
#include "record/perf_event.h"
#include "record/procfs.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    SMALLEST_RING = 64 << 10,
    ATTACH_ATTEMPTS = 5,
};

typedef struct {
    int fd;
    bool counts_lost;
    bool is_pausable;
} OpenEvent;

struct EventSet {
    Child *child;
    bool borrows_child;
    GArray *pids;       /* of int */
    GArray *exit_fds;   /* of int: one for each pid that has not ended */
    GPtrArray *cgroups; /* folders */
    bool is_machine;
    GPtrArray *rings;
    GArray *events; /* of OpenEvent */
};

static void close_fd_item(void *item)
{
    close_fd(item);
}

static void close_event(void *item)
{
    OpenEvent *event = item;
    close_fd(&event->fd);
}

static bool add_pid(EventSet *set, pid_t given, GError **error)
{
    int pid = procfs_process_of(given);
    for (size_t i = 0; i < set->pids->len; i++) {
        if (g_array_index(set->pids, int, i) == pid)
            return true;
    }
    int exit_fd = pid ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    if (exit_fd < 0 && (!pid || errno == ESRCH))
        return fail(error, ERROR_NOT_FOUND, "there is no process %d", given);
    if (exit_fd < 0)
        return fail_errno(error, "cannot watch process %d", given);
    g_array_append_val(set->pids, pid);
    g_array_append_val(set->exit_fds, exit_fd);
    return true;
}

static bool is_within(const char *folder, const char *ancestor)
{
    size_t length = strlen(ancestor);
    return g_str_has_prefix(folder, ancestor) && (folder[length] == '/' || folder[length] == '\0');
}

/* An event covers the cgroups beneath its own, which must not be counted twice. */
static bool add_cgroup(EventSet *set, const char *name, GError **error)
{
    g_autofree char *folder = cgroup_find(name, error);
    if (!folder)
        return false;
    for (size_t i = set->cgroups->len; i-- > 0;) {
        if (is_within(folder, set->cgroups->pdata[i]))
            return true;
        if (is_within(set->cgroups->pdata[i], folder))
            g_ptr_array_remove_index(set->cgroups, i);
    }
    g_ptr_array_add(set->cgroups, g_steal_pointer(&folder));
    return true;
}

static bool take_target(EventSet *set, const RecordTarget *target, GError **error)
{
    if (!target_check(target, error))
        return false;
    set->is_machine = target->machine;
    for (size_t i = 0; i < target->pid_count; i++) {
        if (!add_pid(set, target->pids[i], error))
            return false;
    }
    for (size_t i = 0; target->cgroups && target->cgroups[i]; i++) {
        if (!add_cgroup(set, target->cgroups[i], error))
            return false;
    }
    if (!target->command)
        return true;
    ChildOptions held = *target->command;
    held.hold = true;
    set->child = child_start(&held, error);
    return set->child;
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
    set->pids = g_array_new(FALSE, FALSE, sizeof(int));
    set->exit_fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(set->exit_fds, close_fd_item);
    set->cgroups = g_ptr_array_new_with_free_func(g_free);
    set->rings = g_ptr_array_new_with_free_func((GDestroyNotify)ring_free);
    set->events = g_array_new(FALSE, FALSE, sizeof(OpenEvent));
    g_array_set_clear_func(set->events, close_event);
    return set;
}

EventSet *event_set_new(const RecordTarget *target, size_t ring_size, GError **error)
{
    g_autoptr(EventSet) set = empty_set();
    if (!take_target(set, target, error))
        return NULL;
    if (!set->child)
        allow_many_descriptors();
    return open_rings(set, ring_size, error) ? g_steal_pointer(&set) : NULL;
}

EventSet *event_set_new_beside(const EventSet *first, size_t ring_size, GError **error)
{
    g_autoptr(EventSet) set = empty_set();
    set->child = first->child;
    set->borrows_child = true;
    set->is_machine = first->is_machine;
    g_array_append_vals(set->pids, first->pids->data, first->pids->len);
    for (size_t i = 0; i < first->cgroups->len; i++)
        g_ptr_array_add(set->cgroups, g_strdup(first->cgroups->pdata[i]));
    return open_rings(set, ring_size, error) ? g_steal_pointer(&set) : NULL;
}

void event_set_free(EventSet *set)
{
    g_array_unref(set->events);
    g_ptr_array_unref(set->rings);
    g_ptr_array_unref(set->cgroups);
    g_array_unref(set->exit_fds);
    g_array_unref(set->pids);
    if (!set->borrows_child)
        g_clear_pointer(&set->child, child_free);
    g_free(set);
}

/* `subject` is what perf_event_open() takes as its pid. False with errno set. */
static bool open_on_every_cpu(EventSet *set, const struct perf_event_attr *attr, pid_t subject,
                              unsigned long flags)
{
    for (size_t i = 0; i < set->rings->len; i++) {
        const Ring *ring = set->rings->pdata[i];
        OpenEvent event = {
            .fd = perf_event_open(attr, subject, ring->cpu, flags),
            .counts_lost = attr->read_format == PERF_FORMAT_LOST,
        };
        if (event.fd < 0)
            return false;
        g_array_append_val(set->events, event);
        if (ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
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

static bool attach_process(EventSet *set, const struct perf_event_attr *attr, pid_t pid,
                           GError **error)
{
    size_t first = set->events->len;
    /* A thread born meanwhile may or may not have inherited the events, so start again. */
    for (int attempt = 0; attempt < ATTACH_ATTEMPTS; attempt++) {
        g_array_set_size(set->events, first);
        g_autoptr(GArray) threads = procfs_threads(pid);
        for (size_t i = 0; i < threads->len; i++) {
            if (open_on_every_cpu(set, attr, g_array_index(threads, int, i), 0) || errno == ESRCH)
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

static bool attach_cgroup(EventSet *set, const struct perf_event_attr *attr, const char *folder,
                          GError **error)
{
    AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open the cgroup %s", folder);
    if (open_on_every_cpu(set, attr, fd, PERF_FLAG_PID_CGROUP))
        return true;
    if (errno == ENOENT || errno == EBADF)
        return fail(error, ERROR_UNSUPPORTED,
                    "cannot record the cgroup %s: cgroup2 lacks the perf_event controller; enable "
                    "any controller in the root's cgroup.subtree_control or, if cgroup v1 has "
                    "perf_event, boot with cgroup_no_v1=perf_event",
                    folder);
    return perf_event_explain(SCOPE_CPU, error);
}

bool event_set_add(EventSet *set, const struct perf_event_attr *attr, GError **error)
{
    struct perf_event_attr event = *attr;
    event.disabled = 1;
    event.inherit = set->child || set->pids->len > 0;
    event.enable_on_exec = set->child != NULL;
    if (set->child)
        return open_on_every_cpu(set, &event, child_pid(set->child), 0) ||
               perf_event_explain(SCOPE_OWN_PROCESS, error);
    if (set->is_machine)
        return open_on_every_cpu(set, &event, -1, 0) || perf_event_explain(SCOPE_CPU, error);
    for (size_t i = 0; i < set->pids->len; i++) {
        if (!attach_process(set, &event, g_array_index(set->pids, int, i), error))
            return false;
    }
    for (size_t i = 0; i < set->cgroups->len; i++) {
        if (!attach_cgroup(set, &event, set->cgroups->pdata[i], error))
            return false;
    }
    return true;
}

bool event_set_add_pausable(EventSet *set, const struct perf_event_attr *attr, GError **error)
{
    size_t first = set->events->len;
    if (!event_set_add(set, attr, error))
        return false;
    for (size_t i = first; i < set->events->len; i++)
        g_array_index(set->events, OpenEvent, i).is_pausable = true;
    return true;
}

void event_set_pause(const EventSet *set, bool paused)
{
    for (size_t i = 0; i < set->events->len; i++) {
        const OpenEvent *event = &g_array_index(set->events, OpenEvent, i);
        if (event->is_pausable)
            ioctl(event->fd, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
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

static void control_events(const EventSet *set, unsigned long request)
{
    for (size_t i = 0; i < set->events->len; i++)
        ioctl(g_array_index(set->events, OpenEvent, i).fd, request, 0);
}

bool event_set_begin(EventSet *set, GError **error)
{
    if (set->child)
        return set->borrows_child || child_release(set->child, error);
    control_events(set, PERF_EVENT_IOC_ENABLE);
    return true;
}

void event_set_stop(EventSet *set)
{
    control_events(set, PERF_EVENT_IOC_DISABLE);
}

const GPtrArray *event_set_rings(const EventSet *set)
{
    return set->rings;
}

Child *event_set_child(const EventSet *set)
{
    return set->child;
}

const GPtrArray *event_set_cgroups(const EventSet *set)
{
    return set->cgroups;
}

static void append_members(void *data, const char *folder, const char *path G_GNUC_UNUSED,
                           uint64_t id G_GNUC_UNUSED)
{
    g_autoptr(GArray) members = procfs_cgroup_processes(folder);
    g_array_append_vals(data, members->data, members->len);
}

GArray *event_set_running_processes(const EventSet *set)
{
    if (set->is_machine)
        return procfs_processes();
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_append_vals(pids, set->pids->data, set->pids->len);
    for (size_t i = 0; i < set->cgroups->len; i++)
        cgroup_walk(set->cgroups->pdata[i], append_members, pids);
    return pids;
}

/* What is readable when the command ends, or the next of the pids does; or -1. */
static int next_exit_fd(const EventSet *set)
{
    if (set->child)
        return child_done_fd(set->child);
    return set->exit_fds->len ? g_array_index(set->exit_fds, int, 0) : -1;
}

RecorderStop event_set_wait(EventSet *set, double seconds, bool watch_rings, int wake_fd,
                            const Monitor *monitor)
{
    enum { CANCEL, EXIT, WAKE, FIRST_RING };
    if (set->pids->len && !set->exit_fds->len)
        return RECORDER_TARGET_ENDED;
    size_t count = FIRST_RING + (watch_rings ? set->rings->len : 0);
    g_autofree struct pollfd *waits = g_new0(struct pollfd, count);
    waits[CANCEL].fd = monitor_cancel_fd(monitor);
    waits[EXIT].fd = next_exit_fd(set);
    waits[WAKE].fd = wake_fd;
    for (size_t i = 0; i < count; i++) {
        waits[i].events = POLLIN;
        if (i >= FIRST_RING)
            waits[i].fd = ((const Ring *)set->rings->pdata[i - FIRST_RING])->fd;
    }
    poll(waits, count, (int)ceil(CLAMP(seconds * 1000, 0, G_MAXINT)));

    if (waits[CANCEL].revents)
        return RECORDER_CANCELLED;
    if (waits[EXIT].revents && !set->child)
        g_array_remove_index_fast(set->exit_fds, 0);
    if (waits[EXIT].revents && !set->exit_fds->len)
        return RECORDER_TARGET_ENDED;
    return waits[WAKE].revents ? RECORDER_WOKEN : RECORDER_TIME_UP;
}

void event_set_drain(EventSet *set, const EventLayout *layout, RecordHandler handle, void *data)
{
    rings_drain(set->rings, layout, handle, data);
}

uint64_t event_set_count_lost(const EventSet *set)
{
    uint64_t total = 0;
    for (size_t i = 0; i < set->events->len; i++) {
        const OpenEvent *event = &g_array_index(set->events, OpenEvent, i);
        struct {
            uint64_t value;
            uint64_t lost;
        } counts;
        if (event->counts_lost && read(event->fd, &counts, sizeof counts) == sizeof counts)
            total += counts.lost;
    }
    return total;
}
