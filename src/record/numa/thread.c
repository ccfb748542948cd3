#include "record/numa/thread.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/procfs.h"

#include <fcntl.h>
#include <sched.h>

#define NS_BETWEEN_POLICY_POLLS (NS_PER_SECOND / 20)

enum { MAX_CPUS = 8192, POLICY_BYTES = 96 };

static void clear_policy(void *policy)
{
    g_array_unref(((PolicyChange *)policy)->nodes);
}

RecordedThread *recorded_thread_new(uint32_t pid, uint32_t tid, uint64_t time)
{
    RecordedThread *thread = g_new(RecordedThread, 1);
    *thread = (RecordedThread){
        .pid = pid,
        .tid = tid,
        .first_time = time,
        .last_time = time,
        .cpus = g_array_new(FALSE, FALSE, sizeof(int)),
        .bindings = g_array_new(FALSE, FALSE, sizeof(BindingChange)),
        .policies = g_array_new(FALSE, FALSE, sizeof(PolicyChange)),
    };
    g_array_set_clear_func(thread->policies, clear_policy);
    return thread;
}

void recorded_thread_free(RecordedThread *thread)
{
    g_array_unref(thread->cpus);
    g_array_unref(thread->bindings);
    g_array_unref(thread->policies);
    g_free(thread->matrix);
    g_free(thread);
}

int recorded_thread_node(const RecordedThread *thread)
{
    const GArray *log = thread->bindings;
    return log->len ? g_array_index(log, BindingChange, log->len - 1).node : -1;
}

const PolicyChange *recorded_thread_policy(const RecordedThread *thread)
{
    const GArray *log = thread->policies;
    return log->len ? &g_array_index(log, PolicyChange, log->len - 1) : NULL;
}

static void poll_binding(RecordedThread *thread, const Topology *topology, uint64_t time)
{
    cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];
    BindingChange change = {time, topology->node_count == 1 ? 0 : -1};
    if (sched_getaffinity((pid_t)thread->tid, sizeof allowed, allowed) == 0) {
        g_array_set_size(thread->cpus, 0);
        for (unsigned cpu = 0; cpu < topology->node_of_cpu->len; cpu++) {
            if (!CPU_ISSET_S(cpu, sizeof allowed, allowed))
                continue;
            int node = topology_node_of(topology, cpu);
            change.node = thread->cpus->len == 0 || node == change.node ? node : -1;
            g_array_append_val(thread->cpus, cpu);
        }
    } else if (thread->bindings->len > 0) {
        return;
    }
    if (thread->bindings->len == 0 || change.node != recorded_thread_node(thread))
        g_array_append_val(thread->bindings, change);
}

PolicyChange policy_parse(const char *text)
{
    static const struct {
        const char *word;
        const char *mode;
    } modes[] = {
        {"bind", "MPOL_BIND"},
        {"interleave", "MPOL_INTERLEAVE"},
        {"weighted interleave", "MPOL_WEIGHTED_INTERLEAVE"},
        {"prefer (many)", "MPOL_PREFERRED_MANY"},
        {"prefer", "MPOL_PREFERRED"},
        {"local", "MPOL_LOCAL"},
        {"", "MPOL_DEFAULT"},
    };
    size_t kind = 0;
    while (!g_str_has_prefix(text, modes[kind].word))
        kind++;
    const char *rest = text + strlen(modes[kind].word);
    rest += strcspn(rest, ": \n");
    g_autofree char *list = *rest == ':' ? g_strndup(rest + 1, strcspn(rest + 1, " \n")) : NULL;
    PolicyChange policy = {.mode = modes[kind].mode, .nodes = procfs_parse_list(list ? list : "")};
    if (strstr(policy.mode, "INTERLEAVE"))
        policy.type = "INTERLEAVE";
    else if (policy.nodes->len > 0)
        policy.type = policy.nodes->len == 1 ? "BIND_ONE" : "BIND_MULTIPLE";
    else
        policy.type = "NO_BIND";
    return policy;
}

static bool is_same_policy(const PolicyChange *first, const PolicyChange *second)
{
    size_t count = first->nodes->len;
    return first->mode == second->mode && count == second->nodes->len &&
           (count == 0 ||
            memcmp(first->nodes->data, second->nodes->data, count * sizeof(int)) == 0);
}

/*
 * A mapping with no policy of its own shows the thread's. A short read keeps the kernel from
 * walking the pages of more than the first few.
 */
static void poll_policy(RecordedThread *thread, uint64_t time)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/task/%u/numa_maps", thread->pid, thread->tid);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    char line[POLICY_BYTES + 1] = {0};
    if (fd < 0 || read(fd, line, POLICY_BYTES) <= 0 || !strchr(line, ' '))
        return;
    PolicyChange policy = policy_parse(strchr(line, ' ') + 1);
    policy.time = time;
    if (thread->policies->len > 0 && is_same_policy(&policy, recorded_thread_policy(thread)))
        clear_policy(&policy);
    else
        g_array_append_val(thread->policies, policy);
}

void recorded_thread_poll(RecordedThread *thread, const Topology *topology, uint64_t time)
{
    if (time == thread->binding_polled_at)
        return;
    thread->binding_polled_at = time;
    poll_binding(thread, topology, time);
    if (time - thread->policy_polled_at < NS_BETWEEN_POLICY_POLLS)
        return;
    thread->policy_polled_at = time;
    poll_policy(thread, time);
}
