#include "record/cpu_event.h"

#include "events/collector.h"
#include "profile/wall.h"
#include "record/tracker.h"
#include "symbols/unwind/unwind.h"

enum {
    USUAL_COPIED_STACK = 32 << 10,
    PLAIN_SAMPLE_SIZE = 64,
    USUAL_CALL_CHAIN_SIZE = 512,
    USUAL_BRANCH_STACK_SIZE = 32 * BRANCH_ENTRY_SIZE,
};

static unsigned allowed_frequency(const RecorderOptions *options)
{
    unsigned wanted = options->frequency ? options->frequency : DEFAULT_FREQUENCY;
    unsigned limit = kernel_setting("perf_event_max_sample_rate", G_MAXINT);
    if (wanted > limit)
        monitor_warn(options->monitor,
                     "sampling at %u Hz, not %u: that is kernel.perf_event_max_sample_rate", limit,
                     wanted);
    return MIN(wanted, limit);
}

static bool ask_for_stacks(const RecorderOptions *options, struct perf_event_attr *attr,
                           GError **error)
{
    StackMode mode = options->stacks;
    if (mode != STACKS_NONE)
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (mode == STACKS_WHOLE && unwind_register_mask(own_machine()))
        mode = STACKS_DWARF;
    if (mode != STACKS_DWARF)
        return true;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_stack_user = options->copied_stack_size ?: USUAL_COPIED_STACK;
    attr->sample_regs_user = unwind_register_mask(own_machine());
    return attr->sample_regs_user ||
           fail(error, ERROR_UNSUPPORTED,
                "DWARF stacks are not supported on this kind of machine; use --call-graph fp");
}

static void prefer_hardware(struct perf_event_attr *attr, bool wants_branches)
{
    struct perf_event_attr cycles = *attr;
    cycles.type = PERF_TYPE_HARDWARE;
    cycles.config = PERF_COUNT_HW_CPU_CYCLES;
    /* Arm's counters refuse this, and cycles hardly count in an idle CPU anyway. */
    cycles.exclude_idle = 0;
    if (!perf_event_is_accepted(&cycles))
        return;
    *attr = cycles;
    cycles.sample_type |= PERF_SAMPLE_BRANCH_STACK;
    cycles.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
    if (wants_branches && perf_event_is_accepted(&cycles))
        *attr = cycles;
}

bool cpu_event_choose(const RecorderOptions *options, struct perf_event_attr *attr, GError **error)
{
    *attr = perf_event_software(PERF_COUNT_SW_CPU_CLOCK);
    attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD;
    attr->read_format = PERF_FORMAT_LOST;
    attr->freq = 1;
    attr->sample_freq = allowed_frequency(options);
    attr->exclude_idle = 1;
    attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = options->user_only;
    tracker_ask_for_changes(&options->target, attr);
    if (!ask_for_stacks(options, attr, error) || !perf_event_fit(attr, error))
        return false;
    attr->context_switch = options->wall;
    if (!options->wall)
        prefer_hardware(attr, options->hardware_branches);
    return true;
}

Metric cpu_event_metric(const struct perf_event_attr *attr)
{
    if (attr->context_switch)
        return (Metric){.name = WALL_METRIC, .unit = "nanoseconds"};
    if (attr->type == PERF_TYPE_HARDWARE)
        return (Metric){.name = "cycles", .unit = "count"};
    return (Metric){.name = "cpu-clock", .unit = "nanoseconds"};
}

size_t cpu_event_bytes_per_second(const struct perf_event_attr *attr)
{
    size_t size = PLAIN_SAMPLE_SIZE + attr->sample_stack_user;
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        size += USUAL_CALL_CHAIN_SIZE;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        size += USUAL_BRANCH_STACK_SIZE;
    return size * attr->sample_freq;
}
