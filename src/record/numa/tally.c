#include "record/numa/tally.h"

#include "base/clock.h"

#include <errno.h>

NumaTally *numa_tally_new(void)
{
    NumaTally *tally = g_new0(NumaTally, 1);
    tally->topology = topology_read();
    tally->threads = g_ptr_array_new_with_free_func((GDestroyNotify)recorded_thread_free);
    tally->locations = g_array_new(FALSE, TRUE, sizeof(LocationCounts));
    tally->batch = g_array_new(FALSE, FALSE, sizeof(MemoryEvent));
    tally->pages = g_new0(uint64_t, tally->topology->node_count);
    tally->peak_pages = g_new0(uint64_t, tally->topology->node_count);
    return tally;
}

void numa_tally_free(NumaTally *tally)
{
    topology_free(tally->topology);
    g_ptr_array_unref(tally->threads);
    g_array_unref(tally->locations);
    g_array_unref(tally->batch);
    g_free(tally->pages);
    g_free(tally->peak_pages);
    g_free(tally);
}

LocationCounts *numa_tally_counts(NumaTally *tally, LocationId location)
{
    if (location >= tally->locations->len)
        g_array_set_size(tally->locations, location + 1);
    return &g_array_index(tally->locations, LocationCounts, location);
}

static void count(NumaTally *tally, const MemoryEvent *event, NumaMetric metric, uint64_t amount)
{
    NumaStats *own = &numa_tally_counts(tally, event->location)->sides[NUMA_ACCESS_SIDE];
    own->of[metric] += amount;
    event->thread->stats.of[metric] += amount;
    if (event->site != ID_NONE) {
        numa_tally_counts(tally, event->site)->sides[NUMA_ALLOC_SIDE].of[metric] += amount;
    } else if (event->new_pages == 0) {
        own->of[NUMA_NON_ALLOC]++;
        event->thread->stats.of[NUMA_NON_ALLOC]++;
    }
}

static void count_first_touch(NumaTally *tally, const MemoryEvent *event, int node)
{
    const PolicyChange *policy = recorded_thread_policy(event->thread);
    bool is_placed = recorded_thread_node(event->thread) >= 0 || (policy && policy->nodes->len > 0);
    count(tally, event, is_placed ? NUMA_FIRST_TOUCH : NUMA_UNPINNED_FIRST_TOUCH, event->new_pages);
    if (node < 0)
        return;
    for (uint64_t page = 0; page < event->page_span; page++) {
        int before =
            process_memory_set_node(event->memory, event->address + page * SMALL_PAGE_SIZE, node);
        if (before >= 0)
            tally->pages[before]--;
    }
    tally->pages[node] += event->page_span;
    tally->peak_pages[node] = MAX(tally->peak_pages[node], tally->pages[node]);
}

static void count_sample(NumaTally *tally, const MemoryEvent *event, int node)
{
    const Topology *topology = tally->topology;
    if (node < 0)
        node = process_memory_node(event->memory, event->address);
    if (node < 0) {
        tally->sampling.without_node++;
        return;
    }
    int own = topology_node_of(topology, event->cpu);
    NumaMetric metric = node == own ? NUMA_LOCAL : NUMA_REMOTE;
    if (topology->cpus[node]->len == 0)
        metric = topology_is_nearest(topology, own, node) ? NUMA_LOCAL_MCDRAM : NUMA_REMOTE_MCDRAM;
    count(tally, event, metric, 1);
    RecordedThread *thread = event->thread;
    if (!thread->matrix)
        thread->matrix = g_new0(uint64_t, topology->node_count * topology->node_count);
    thread->matrix[own * topology->node_count + node]++;
}

/* Sets each event's node, or a negative number. All are of one process. */
static void locate(NumaTally *tally, const MemoryEvent *events, size_t length, int *nodes)
{
    if (tally->topology->node_count == 1) {
        memset(nodes, 0, length * sizeof *nodes);
        return;
    }
    g_autofree uint64_t *addresses = g_new(uint64_t, length);
    for (size_t i = 0; i < length; i++)
        addresses[i] = events[i].address - events[i].address % SMALL_PAGE_SIZE;
    if (topology_locate_pages((pid_t)events->thread->pid, length, addresses, nodes))
        return;
    if (errno == EPERM || errno == ENOSYS)
        tally->refusal = errno;
    memset(nodes, -1, length * sizeof *nodes);
}

void numa_tally_settle(NumaTally *tally)
{
    size_t length = tally->batch->len;
    const MemoryEvent *events = (const MemoryEvent *)tally->batch->data;
    g_autofree int *nodes = g_new(int, length);
    for (size_t first = 0, end = 0; first < length; first = end) {
        while (end < length && events[end].thread->pid == events[first].thread->pid)
            end++;
        locate(tally, events + first, end - first, nodes + first);
    }
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    for (size_t i = 0; i < length; i++) {
        recorded_thread_poll(events[i].thread, tally->topology, now);
        int node = nodes[i] < (int)tally->topology->node_count ? nodes[i] : -1;
        (events[i].new_pages ? count_first_touch : count_sample)(tally, &events[i], node);
    }
    g_array_set_size(tally->batch, 0);
}
