/*
 * perf.data as a Profile, in two walks. The first gathers the changes to tasks and memory, which
 * are few, and applies them in time order. The second adds the samples as they come, each against
 * the state at its own time. So rounds play no part, and no sample is sorted or held.
 */
#include "base/order.h"
#include "events/collector.h"
#include "events/jit_replay.h"
#include "formats/perf_data/event_name.h"
#include "formats/perf_data/identity.h"
#include "formats/perf_data/perf_file.h"
#include "formats/perf_data/switches.h"
#include "profile/wall.h"
#include "symbols/function_places.h"
#include "symbols/unwind/unwind.h"

#include <elf.h>
#include <inttypes.h>
#include <time.h>

enum {
    MAX_CHANGES = 20 * 1000 * 1000,
    MISC_DROPPED_BY_FILTER = 1 << 15,
};

/* The registers that perf asks for, which tell the machine when the features are missing. */
#define X86_64_REGISTERS UINT64_C(0xff0fff)
#define AARCH64_REGISTERS UINT64_C(0x1ffffffff)

typedef struct {
    const Source *source;
    PerfFile *file;
    const PerfEvent *only_event; /* NULL if the file has several */
    Profile *profile;
    TaskTable *tasks;
    Identities *identities;
    Collector *collector;
    FunctionPlaces *functions; /* or NULL */
    JitReplay *jit;            /* NULL if no other file may be touched */
    bool has_times;            /* else the order in the file stands in for time */
    uint64_t sequence;         /* of the record, within the walk */

    GArray *changes;
    GStringChunk *change_text;
    MetricId *metrics; /* by event: ID_NONE for one without samples */
    IdTable counter_index;
    GArray *counter_values;

    GArray *thread_events; /* NULL without switch records */
    TimeLog *times;        /* NULL unless they are wanted */
    uint64_t first_time;
    uint64_t last_time;
    uint64_t orphans; /* samples of no known event */
    uint64_t lost_in_rings;
    uint64_t lost_in_summary;
    uint64_t lost_in_hardware;
} Reading;

static void reading_clear(Reading *reading)
{
    g_clear_pointer(&reading->collector, collector_free);
    g_clear_pointer(&reading->functions, function_places_free);
    g_clear_pointer(&reading->jit, jit_replay_free);
    g_clear_pointer(&reading->identities, identities_free);
    g_clear_pointer(&reading->tasks, task_table_free);
    g_clear_pointer(&reading->profile, profile_free);
    g_clear_pointer(&reading->changes, g_array_unref);
    g_clear_pointer(&reading->change_text, g_string_chunk_free);
    g_clear_pointer(&reading->counter_values, g_array_unref);
    g_clear_pointer(&reading->thread_events, g_array_unref);
    g_clear_pointer(&reading->times, time_log_free);
    g_clear_pointer(&reading->file, perf_file_free);
    id_table_clear(&reading->counter_index);
    g_free(reading->metrics);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static inline const PerfEvent *event_of(const Reading *reading, const PerfRecord *record)
{
    return reading->only_event ? reading->only_event : perf_file_event_of(reading->file, record);
}

/* Under `{a,b}:S` only the leader samples, and each of its samples reads all the counters. */
static bool weighs_by_counters(const EventLayout *layout)
{
    return (layout->sample_type & PERF_SAMPLE_READ) && (layout->read_format & PERF_FORMAT_ID);
}

static void note_time(Reading *reading, uint64_t time)
{
    if (time) {
        reading->first_time = MIN(reading->first_time, time);
        reading->last_time = MAX(reading->last_time, time);
    }
}

static void note_sampled_events(Reading *reading, const PerfRecord *record)
{
    const PerfEvent *event = event_of(reading, record);
    if (!event)
        return;
    reading->metrics[event->index] = 0;
    if (reading->source->keeps_time)
        note_time(reading, record_time(record, &event->layout));
    PerfSample sample;
    if (!weighs_by_counters(&event->layout) || !sample_decode(record, &event->layout, &sample))
        return;
    for (CounterValue counter; sample_next_counter(&sample.counters, &event->layout, &counter);) {
        const PerfEvent *member = perf_file_event_by_id(reading->file, counter.id);
        if (member && counter.value)
            reading->metrics[member->index] = 0;
    }
}

static void note_loss(Reading *reading, const PerfRecord *record, const EventLayout *layout)
{
    uint64_t *total = &reading->lost_in_rings;
    /* When it ends, perf writes what the rings lost once more, without a time. */
    if (record->type == PERF_RECORD_LOST_SAMPLES)
        total =
            record_time(record, layout) ? &reading->lost_in_hardware : &reading->lost_in_summary;
    if (!(record->misc & MISC_DROPPED_BY_FILTER))
        *total = saturating_add(*total, record_lost_count(record));
}

static bool keep_change(Reading *reading, const PerfRecord *record, const EventLayout *layout,
                        GError **error)
{
    Change change;
    if (!change_decode(record, layout, &change))
        return false;
    if (reading->changes->len == MAX_CHANGES)
        return fail(error, ERROR_LIMIT, "has more than the limit of %d mappings, forks and names",
                    MAX_CHANGES);
    if (!reading->has_times)
        change.time = reading->sequence;
    else if (change.time == UINT64_MAX)
        change.time = 0;
    if (change.name)
        change.name = g_string_chunk_insert_const(reading->change_text, change.name);
    if (change.build_id)
        change.build_id = (const uint8_t *)g_string_chunk_insert_len(
            reading->change_text, (const char *)change.build_id, change.build_id_size);
    g_array_append_val(reading->changes, change);
    return true;
}

static void keep_thread_event(Reading *reading, const PerfRecord *record, const EventLayout *layout)
{
    ThreadEvent event;
    if (thread_event_decode(record, layout, &event)) {
        g_array_append_val(reading->thread_events, event);
        note_time(reading, event.time);
    }
}

static bool survey_record(void *data, const PerfRecord *record, GError **error)
{
    Reading *reading = data;
    reading->sequence++;
    if (record->type == PERF_RECORD_SAMPLE) {
        note_sampled_events(reading, record);
        return true;
    }
    const EventLayout *layout = &event_of(reading, record)->layout;
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
        note_loss(reading, record, layout);
    if (reading->thread_events)
        keep_thread_event(reading, record, layout);
    return !record_is_change(record) || keep_change(reading, record, layout, error);
}

DEFINE_ASCENDING(compare_times, Change, time)

static void apply_changes(Reading *reading)
{
    /* This sort is stable, which the start-up records need: they all have time 0. */
    g_array_sort(reading->changes, compare_times);
    task_table_apply(reading->tasks, &(Change){.kind = CHANGE_NAME, .name = "swapper"});
    for (size_t i = 0; i < reading->changes->len; i++) {
        const Change *change = &g_array_index(reading->changes, Change, i);
        task_table_apply(reading->tasks, change);
        identities_apply(reading->identities, change);
        if (reading->jit)
            jit_replay_apply(reading->jit, change);
    }
    g_clear_pointer(&reading->changes, g_array_unref);
    g_clear_pointer(&reading->change_text, g_string_chunk_free);
}

static MetricId add_metric(Profile *profile, const PerfEvent *event)
{
    bool is_time =
        event->attr.type == PERF_TYPE_SOFTWARE && (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
                                                   event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
    g_autofree char *name = event_name_for_all_cores(event->name);
    Metric metric = {.name = name, .unit = is_time ? "nanoseconds" : "count"};
    return profile_add_metric(profile, &metric);
}

static void add_metrics(Reading *reading)
{
    for (size_t i = 0; i < perf_file_event_count(reading->file); i++) {
        if (reading->metrics[i] != ID_NONE)
            reading->metrics[i] = add_metric(reading->profile, perf_file_event(reading->file, i));
    }
    if (reading->profile->metrics->len == 0)
        add_metric(reading->profile, perf_file_event(reading->file, 0));
}

/* What a counter has gained since its last sample. An inherited one counts for each thread. */
static uint64_t counter_gain(Reading *reading, const CounterValue *counter, uint32_t thread)
{
    GArray *values = reading->counter_values;
    uint32_t index = id_table_intern(&reading->counter_index, counter->id, thread, values->len);
    if (index == values->len)
        g_array_set_size(values, index + 1);
    uint64_t *last = &g_array_index(values, uint64_t, index);
    uint64_t gain = counter->value >= *last ? counter->value - *last : counter->value;
    *last = counter->value;
    return gain;
}

static void add_for_each_counter(Reading *reading, const PerfEvent *leader, PerfSample *decoded)
{
    Sample sample = collector_resolve(reading->collector, decoded, &leader->layout);
    for (CounterValue counter;
         sample_next_counter(&decoded->counters, &leader->layout, &counter);) {
        const PerfEvent *member = perf_file_event_by_id(reading->file, counter.id);
        if (!member)
            continue;
        sample.metric = reading->metrics[member->index];
        sample.value = counter_gain(reading, &counter, leader->attr.inherit ? decoded->tid : 0);
        if (sample.value && sample.metric != ID_NONE)
            time_log_add_sample(reading->times, reading->profile, &sample, decoded->time,
                                decoded->time);
    }
}

/* Slower than collector_add(), which holds samples back and so cannot tell their stacks. */
static void add_with_time(Reading *reading, const PerfEvent *event, const PerfSample *decoded)
{
    Sample sample = collector_resolve(reading->collector, decoded, &event->layout);
    sample.metric = reading->metrics[event->index];
    time_log_add_sample(reading->times, reading->profile, &sample, decoded->time, decoded->time);
    ThreadEventKind kind;
    if (reading->thread_events && switches_take_samples_of(event, &kind)) {
        ThreadEvent seen = thread_event_of_sample(decoded, sample.stack, kind);
        g_array_append_val(reading->thread_events, seen);
    }
}

static bool add_record(void *data, const PerfRecord *record, GError **error G_GNUC_UNUSED)
{
    Reading *reading = data;
    reading->sequence++;
    if (record->type != PERF_RECORD_SAMPLE)
        return true;
    const PerfEvent *event = event_of(reading, record);
    /* The second case is a file that has changed since the first walk. */
    if (!event || reading->metrics[event->index] == ID_NONE) {
        reading->orphans++;
        return true;
    }
    PerfSample decoded;
    if (!sample_decode(record, &event->layout, &decoded))
        return false;
    note_time(reading, decoded.time);
    if (!reading->has_times)
        decoded.time = reading->sequence;

    if (weighs_by_counters(&event->layout))
        add_for_each_counter(reading, event, &decoded);
    else if (reading->times || reading->thread_events)
        add_with_time(reading, event, &decoded);
    else
        collector_add(reading->collector, &decoded, &event->layout, reading->metrics[event->index]);
    return true;
}

static uint16_t recorded_machine(const Reading *reading)
{
    const char *name = profile_fact(reading->profile, "machine");
    for (size_t i = 0; !name && i < perf_file_event_count(reading->file); i++) {
        uint64_t registers = perf_file_event(reading->file, i)->layout.user_registers;
        if (registers == X86_64_REGISTERS)
            return EM_X86_64;
        if (registers == AARCH64_REGISTERS)
            return EM_AARCH64;
    }
    return machine_from_name(name);
}

static JitReplay *begin_jit_replay(const Reading *reading)
{
    const Source *source = reading->source;
    if (!source->symbolizer)
        return NULL;
    const struct perf_event_attr *attr = &perf_file_event(reading->file, 0)->attr;
    RecordedRun run = recorded_run_of(reading->profile);
    return jit_replay_new(&(JitReplayOptions){
        .recording = source->path,
        .symfs = symbolizer_symfs(source->symbolizer),
        .is_of_another_host = recorded_run_is_foreign(&run),
        .has_monotonic_times =
            reading->has_times && attr->use_clockid && attr->clockid == CLOCK_MONOTONIC,
        .monitor = source->monitor,
    });
}

static FunctionPlaces *begin_function_places(const Reading *reading)
{
    const Source *source = reading->source;
    if (!source->ignores_addresses || !source->symbolizer)
        return NULL;
    /* Unwinding and branches take exact addresses. */
    for (size_t i = 0; i < perf_file_event_count(reading->file); i++) {
        const EventLayout *layout = &perf_file_event(reading->file, i)->layout;
        if ((layout->sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK)) ||
            (layout->user_registers & unwind_link_mask(recorded_machine(reading))))
            return NULL;
    }
    return function_places_new(source->symbolizer, reading->profile);
}

static void begin(Reading *reading)
{
    size_t event_count = perf_file_event_count(reading->file);
    reading->only_event = event_count == 1 ? perf_file_event(reading->file, 0) : NULL;
    reading->profile = profile_new();
    perf_file_copy_facts(reading->file, reading->profile);
    reading->identities = identities_new(reading->source, reading->file, reading->profile);
    reading->tasks = task_table_new(TASKS_WITH_HISTORY);
    reading->changes = g_array_new(FALSE, FALSE, sizeof(Change));
    reading->change_text = g_string_chunk_new(1 << 14);
    reading->counter_values = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    reading->metrics = g_new(MetricId, event_count);
    reading->first_time = UINT64_MAX;
    reading->has_times = true;
    for (size_t i = 0; i < event_count; i++) {
        const EventLayout *layout = &perf_file_event(reading->file, i)->layout;
        reading->has_times &= layout->sample_id_all && (layout->sample_type & PERF_SAMPLE_TIME);
        reading->metrics[i] = ID_NONE;
    }
    if (reading->has_times && switches_were_recorded(reading->file))
        reading->thread_events = g_array_new(FALSE, FALSE, sizeof(ThreadEvent));
    reading->jit = begin_jit_replay(reading);
    reading->functions = begin_function_places(reading);
    CollectorOptions options = {
        .tasks = reading->tasks,
        .hooks = {.identify = identities_identify,
                  .data = reading->identities,
                  .locate_anonymous = reading->jit ? jit_replay_locate : NULL,
                  .anonymous_data = reading->jit,
                  .ignores_ids = reading->source->ignores_ids,
                  .functions = reading->functions},
        .symbolizer = reading->source->symbolizer,
        .machine = recorded_machine(reading),
        .sums_callers = reading->functions && reading->source->ignores_stacks,
        .longest_chain = PERF_MAX_STACK_DEPTH,
    };
    reading->collector = collector_new(reading->profile, &options);
}

static void add_wall_time(const Reading *reading)
{
    switches_add_wall_time(reading->thread_events, reading->profile,
                           collector_locator(reading->collector), reading->times);
    if (reading->source->symbolizer)
        symbolizer_name_profile(reading->source->symbolizer, reading->profile, NAME_FUNCTIONS);
    wall_name_causes(reading->profile);
}

static void finish(const Reading *reading)
{
    const Source *source = reading->source;
    Profile *profile = reading->profile;
    if (reading->last_time) {
        profile->start_ns = perf_file_wall_time(reading->file, reading->first_time);
        uint64_t longest = INT64_MAX - profile->start_ns;
        profile->duration_ns = (int64_t)MIN(reading->last_time - reading->first_time, longest);
    }
    profile->lost_samples = saturating_add(MAX(reading->lost_in_rings, reading->lost_in_summary),
                                           reading->lost_in_hardware);
    if (profile->lost_samples)
        monitor_warn(source->monitor, "%s: %" PRIu64 " samples were lost while it was recorded",
                     source->name, profile->lost_samples);
    collector_note_cut_stacks(reading->collector);
    warn_of_cut_stacks(profile, source->monitor);
    if (reading->orphans)
        monitor_warn(source->monitor, "%s: %" PRIu64 " samples of no known event are left out",
                     source->name, reading->orphans);
}

static Profile *read_perf_data(const Source *source, GError **error)
{
    g_auto(Reading) reading = {.source = source, .file = perf_file_open(source, error)};
    if (!reading.file)
        return NULL;
    begin(&reading);
    if (!perf_file_walk(reading.file, survey_record, &reading, error))
        return NULL;
    apply_changes(&reading);
    add_metrics(&reading);
    reading.sequence = 0;
    if (source->keeps_time && reading.has_times && reading.last_time)
        reading.times = time_log_new(reading.first_time);
    if (!perf_file_walk(reading.file, add_record, &reading, error))
        return NULL;
    collector_flush(reading.collector);
    if (reading.thread_events)
        add_wall_time(&reading);
    time_log_attach(reading.times, NULL, reading.profile);
    finish(&reading);
    return g_steal_pointer(&reading.profile);
}

static const Reader perf_data_reader = {
    .name = "perf.data",
    .recognises = perf_file_recognises,
    .read = read_perf_data,
};
REGISTER_READER(perf_data_reader);
