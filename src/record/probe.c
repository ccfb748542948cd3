#include "record/probe.h"

#include "base/cleanup.h"
#include "record/cpu_event.h"

#include <sched.h>

bool perf_support_probe(PerfSupport *support, GError **error)
{
    *support = (PerfSupport){.paranoid = kernel_setting("perf_event_paranoid", PARANOID_UNKNOWN)};
    struct perf_event_attr attr;
    if (!cpu_event_choose(&(RecorderOptions){.hardware_branches = true}, &attr, error))
        return false;
    /* Disabled, so it samples nothing. */
    AUTO_FD int on_a_cpu = perf_event_open(&attr, -1, MAX(sched_getcpu(), 0), 0);
    support->allowed = true;
    support->kernel_allowed = !attr.exclude_kernel;
    support->machine_allowed = on_a_cpu >= 0;
    support->has_pmu = attr.type == PERF_TYPE_HARDWARE;
    support->has_lbr = attr.sample_type & PERF_SAMPLE_BRANCH_STACK;
    return true;
}
