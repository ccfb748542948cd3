#include "record/numa/numa_recorder.h"

#include "base/clock.h"
#include "record/numa/observer.h"
#include "record/numa/operand.h"
#include "record/numa/output.h"
#include "record/perf_event.h"

/* A program can fault a million times a second, and the recorder may have to wait for a CPU. */
enum { RING_SIZE = 4 << 20 };

#define SECONDS_BETWEEN_DRAINS 0.01

#define COMMON_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

struct NumaRecorder {
    NumaRecorderOptions options;
    EventSet *event_set;
    Collector *collector;
    ObserverOptions parts;
    Observer *observer;
    uint64_t start_time;
};

static struct perf_event_attr base_event(uint64_t config, uint64_t period, uint64_t registers)
{
    struct perf_event_attr attr = perf_event_software(config);
    attr.sample_type |= COMMON_FIELDS;
    attr.sample_period = period;
    attr.read_format = PERF_FORMAT_LOST;
    attr.exclude_hv = 1;
    if (own_machine() == EM_X86_64) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER;
        attr.sample_regs_user = registers;
    } else {
        attr.exclude_kernel = 1;
    }
    return attr;
}

/* These fire once the fault is handled, so they have the page's size; PAGE_FAULTS does not. */
static bool add_fault_events(NumaRecorder *recorder, GError **error)
{
    struct perf_event_attr attr =
        base_event(PERF_COUNT_SW_PAGE_FAULTS_MIN, 1, UINT64_C(1) << OPERAND_IP);
    if (!perf_event_fit(&attr, error))
        return false;
    attr.sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE;
    if (!perf_event_is_accepted(&attr)) {
        attr.sample_type &= ~(uint64_t)PERF_SAMPLE_DATA_PAGE_SIZE;
        monitor_warn(recorder->options.monitor,
                     "this kernel does not tell page sizes, so a huge page counts as one page");
    }
    recorder->parts.fault_layout = event_layout_of(&attr);
    if (!event_set_add(recorder->event_set, &attr, error))
        return false;
    attr.config = PERF_COUNT_SW_PAGE_FAULTS_MAJ;
    return event_set_add(recorder->event_set, &attr, error);
}

static bool add_timer_event(NumaRecorder *recorder, const RecordTarget *target, GError **error)
{
    unsigned frequency = recorder->options.frequency;
    int highest = kernel_setting("perf_event_max_sample_rate", INT_MAX);
    if (frequency > (unsigned)highest) {
        monitor_warn(recorder->options.monitor,
                     "sampling at %d Hz, which is kernel.perf_event_max_sample_rate", highest);
        frequency = highest;
    }
    recorder->parts.tally->sampling.frequency = frequency;
    struct perf_event_attr attr =
        base_event(PERF_COUNT_SW_CPU_CLOCK, NS_PER_SECOND / frequency, OPERAND_REGISTER_MASK);
    attr.exclude_kernel = 1;
    attr.mmap_data = 1;
    tracker_ask_for_changes(target, &attr);
    if (!perf_event_fit(&attr, error))
        return false;
    recorder->parts.timer_layout = event_layout_of(&attr);
    return event_set_cover_short_tasks(recorder->event_set, error) &&
           event_set_add_sampler(recorder->event_set, &attr, false, error);
}

static bool open_events(NumaRecorder *recorder, GError **error)
{
    const NumaRecorderOptions *options = &recorder->options;
    g_auto(GStrv) environment = NULL;
    if (options->with_allocations) {
        recorder->parts.allocations = allocations_new(options->smallest_allocation, error);
        if (!recorder->parts.allocations)
            return false;
        environment = allocations_environment(recorder->parts.allocations);
    }
    ChildOptions command = *options->command;
    command.envp = environment;
    RecordTarget target = {.command = &command};
    recorder->event_set = event_set_new(&target, RING_SIZE, error);
    return recorder->event_set && add_timer_event(recorder, &target, error) &&
           add_fault_events(recorder, error);
}

NumaRecorder *numa_recorder_start(const NumaRecorderOptions *options, GError **error)
{
    g_autoptr(NumaRecorder) recorder = g_new0(NumaRecorder, 1);
    recorder->options = *options;
    ObserverOptions *parts = &recorder->parts;
    parts->tally = numa_tally_new();
    parts->symbolizer = options->symbolizer;
    if (!open_events(recorder, error))
        return NULL;
    recorder->start_time = clock_ns(CLOCK_MONOTONIC);
    if (!event_set_begin(recorder->event_set, error))
        return NULL;
    parts->tracker = tracker_new(recorder->event_set, options->symbolizer);
    parts->places = profile_new();
    recorder->collector = tracker_begin_profile(parts->tracker, parts->places);
    parts->locator = collector_locator(recorder->collector);
    recorder->observer = observer_new(parts);
    return g_steal_pointer(&recorder);
}

void numa_recorder_free(NumaRecorder *recorder)
{
    g_clear_pointer(&recorder->observer, observer_free);
    g_clear_pointer(&recorder->collector, collector_free);
    g_clear_pointer(&recorder->parts.tracker, tracker_free);
    g_clear_pointer(&recorder->event_set, event_set_free);
    g_clear_pointer(&recorder->parts.allocations, allocations_free);
    g_clear_pointer(&recorder->parts.tally, numa_tally_free);
    g_clear_pointer(&recorder->parts.places, profile_free);
    g_free(recorder);
}

Child *numa_recorder_child(const NumaRecorder *recorder)
{
    return event_set_child(recorder->event_set);
}

static void drain(NumaRecorder *recorder)
{
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    event_set_drain(recorder->event_set, &recorder->parts.timer_layout, observer_take_record,
                    recorder->observer);
    numa_tally_settle(recorder->parts.tally);
    observer_take_allocations(recorder->observer, start);
    tracker_tidy(recorder->parts.tracker);
}

RecorderStop numa_recorder_run(NumaRecorder *recorder, double seconds)
{
    double deadline = monotonic_seconds() + seconds;
    RecorderStop stop;
    do {
        stop = event_set_wait(recorder->event_set, SECONDS_BETWEEN_DRAINS, true, -1,
                              recorder->options.monitor);
        drain(recorder);
    } while (stop == RECORDER_TIME_UP && (seconds == 0 || monotonic_seconds() < deadline));
    event_set_stop(recorder->event_set);
    drain(recorder);
    tracker_count_lost(recorder->parts.tracker);
    tracker_end_profile(recorder->parts.tracker, recorder->parts.places);
    return stop;
}

static void explain(const NumaRecorder *recorder)
{
    const NumaTally *tally = recorder->parts.tally;
    const Monitor *monitor = recorder->options.monitor;
    if (tally->topology->node_count == 1)
        monitor_note(monitor, "This machine has one NUMA node, so all memory is local; the first "
                              "touches still show who would place each page.");
    if (own_machine() != EM_X86_64)
        monitor_warn(monitor, "data addresses are recovered only on x86-64, so this recording has "
                              "only first touches");
    if (tally->refusal)
        monitor_warn(monitor,
                     "move_pages was refused (%s), so the nodes of pages are missing; a container "
                     "needs a seccomp profile that allows it",
                     g_strerror(tally->refusal));
    if (tally->sampling.lost_records > 0)
        monitor_warn(monitor, "records were lost, so the counts are too low; leave a CPU free for "
                              "the recorder, or raise kernel.perf_event_mlock_kb");
    if (tally->sampling.lost_allocations > 0)
        monitor_warn(monitor, "allocations were lost, so some sites are missing or wrong; raise "
                              "--min-allocation");
}

Profile *numa_recorder_take(NumaRecorder *recorder, GError **error)
{
    const ObserverOptions *parts = &recorder->parts;
    parts->tally->sampling.lost_records = parts->places->lost_samples;
    if (parts->allocations)
        parts->tally->sampling.lost_allocations = allocations_lost(parts->allocations);
    explain(recorder);
    symbolizer_name_profile(parts->symbolizer, parts->places, NAME_LINES);
    NumaOutput output = {parts->tally, parts->places, parts->symbolizer,
                         recorder->options.command->argv, recorder->start_time};
    g_autoptr(GBytes) content = numa_output_write(&output);
    g_autoptr(NumaProfile) numa = numa_parse(content, NULL, error);
    if (!numa)
        return NULL;
    Profile *profile = numa_to_profile(numa, content);
    profile->start_ns = parts->places->start_ns;
    profile->duration_ns = parts->places->duration_ns;
    return profile;
}
