#include "record/open_events.h"

#include "base/cleanup.h"
#include "record/perf_event.h"
#include "record/procfs.h"

#include <fcntl.h>
#include <sys/ioctl.h>

enum { ATTACH_ATTEMPTS = 5 };

static void close_event(void *item)
{
    OpenEvent *event = item;
    close_fd(&event->fd);
}

void open_events_init(OpenEvents *events)
{
    events->rings = g_ptr_array_new_with_free_func((GDestroyNotify)ring_free);
    events->all = g_array_new(FALSE, FALSE, sizeof(OpenEvent));
    g_array_set_clear_func(events->all, close_event);
}

void open_events_clear(OpenEvents *events)
{
    g_array_unref(events->all);
    g_ptr_array_unref(events->rings);
}

/* `subject` is what perf_event_open() takes as its pid. False with errno set. */
static bool open_on_every_cpu(OpenEvents *events, const WantedEvent *wanted, pid_t subject,
                              unsigned long flags)
{
    /* It writes no records, so one descriptor serves for all CPUs. */
    bool needs_ring = wanted->role != ROLE_TASK_CLOCK;
    for (size_t i = 0; i < (needs_ring ? events->rings->len : 1); i++) {
        const Ring *ring = events->rings->pdata[i];
        OpenEvent event = {
            .fd = perf_event_open(&wanted->attr, subject, needs_ring ? ring->cpu : -1, flags),
            .role = wanted->role,
            .is_pausable = wanted->is_pausable,
        };
        if (event.fd < 0)
            return false;
        g_array_append_val(events->all, event);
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

static bool attach_process(OpenEvents *events, const WantedEvent *wanted, pid_t pid, GError **error)
{
    size_t first = events->all->len;
    /* A thread born meanwhile may or may not have inherited the events, so start again. */
    for (int attempt = 0; attempt < ATTACH_ATTEMPTS; attempt++) {
        g_array_set_size(events->all, first);
        g_autoptr(GArray) threads = procfs_threads(pid);
        for (size_t i = 0; i < threads->len; i++) {
            if (open_on_every_cpu(events, wanted, g_array_index(threads, int, i), 0) ||
                errno == ESRCH)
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

static bool attach_cgroup(OpenEvents *events, const WantedEvent *wanted, const char *folder,
                          GError **error)
{
    AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open the cgroup %s", folder);
    if (open_on_every_cpu(events, wanted, fd, PERF_FLAG_PID_CGROUP))
        return true;
    if (errno == ENOENT || errno == EBADF)
        return fail(error, ERROR_UNSUPPORTED,
                    "cannot record the cgroup %s: cgroup2 lacks the perf_event controller; enable "
                    "any controller in the root's cgroup.subtree_control or, if cgroup v1 has "
                    "perf_event, boot with cgroup_no_v1=perf_event",
                    folder);
    return perf_event_explain(SCOPE_CPU, error);
}

bool open_events_add(OpenEvents *events, const OpenTarget *target, WantedEvent wanted,
                     GError **error)
{
    wanted.attr.inherit = target->child || target->pids->len > 0;
    wanted.attr.enable_on_exec = target->child && wanted.role != ROLE_BY_TASK;
    if (target->child)
        return open_on_every_cpu(events, &wanted, child_pid(target->child), 0) ||
               perf_event_explain(SCOPE_OWN_PROCESS, error);
    if (target->is_machine)
        return open_on_every_cpu(events, &wanted, -1, 0) || perf_event_explain(SCOPE_CPU, error);
    for (size_t i = 0; i < target->pids->len; i++) {
        if (!attach_process(events, &wanted, g_array_index(target->pids, int, i), error))
            return false;
    }
    for (size_t i = 0; i < target->cgroups->len; i++) {
        if (!attach_cgroup(events, &wanted, target->cgroups->pdata[i], error))
            return false;
    }
    return true;
}

bool open_events_add_to_cgroup(OpenEvents *events, int cgroup_fd, WantedEvent wanted,
                               GError **error)
{
    return open_on_every_cpu(events, &wanted, cgroup_fd, PERF_FLAG_PID_CGROUP) ||
           perf_event_explain(SCOPE_CPU, error);
}
