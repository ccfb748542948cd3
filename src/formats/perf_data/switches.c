#include "formats/perf_data/switches.h"

#include "base/order.h"

bool switches_were_recorded(const PerfFile *file)
{
    for (size_t i = 0; i < perf_file_event_count(file); i++) {
        if (perf_file_event(file, i)->attr.context_switch)
            return true;
    }
    return false;
}

bool switches_take_samples_of(const PerfEvent *event, ThreadEventKind *kind)
{
    const struct perf_event_attr *attr = &event->attr;
    bool is_software = attr->type == PERF_TYPE_SOFTWARE;
    if ((is_software && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES) ||
        g_str_has_prefix(event->name, "sched:sched_switch")) {
        *kind = THREAD_LEAVES_AT;
        return true;
    }
    *kind = THREAD_RUNS;
    if (is_software)
        return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
    return strstr(event->name, "cycles") && !strstr(event->name, "stall");
}

DEFINE_ASCENDING(compare_times, ThreadEvent, time)

void switches_add_wall_time(GArray *events, Profile *profile, Locator *locator, TimeLog *times)
{
    if (events->len == 0)
        return;
    g_array_sort(events, compare_times);
    g_autoptr(WallClock) clock = wall_clock_new(profile, locator, times);
    for (size_t i = 0; i < events->len; i++)
        wall_clock_apply(clock, &g_array_index(events, ThreadEvent, i));
    wall_clock_finish(clock, g_array_index(events, ThreadEvent, events->len - 1).time);
}
