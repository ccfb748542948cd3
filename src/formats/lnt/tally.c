#include "formats/lnt/tally.h"

#include "base/text.h"
#include "formats/lnt/mappings.h"

static const char *const hardware_names[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branch-instructions",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cpu-cycles",
};

static const char *const software_names[] = {
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults",
};

typedef struct {
    Tally *tally;
    PerfFile *file;
    uint32_t *counter_of_event;
    TimedMappings *mappings;
    IdTable hit_index; /* address and a mapping's counter, to an index into its hits */
    IdTable pairs;     /* numbers each pair of mapping and counter */
} Walk;

static const char *name_of(const PerfEvent *event, size_t event_count)
{
    uint64_t config = event->attr.config;
    if (event->is_described)
        return event->name;
    if (event->attr.type == PERF_TYPE_HARDWARE && config < G_N_ELEMENTS(hardware_names))
        return hardware_names[config];
    if (event->attr.type == PERF_TYPE_SOFTWARE && config < G_N_ELEMENTS(software_names))
        return software_names[config];
    /* Several events called "unknown" would be summed. */
    return event_count == 1 ? "unknown" : event->name;
}

static void name_counters(Walk *walk, LntProfile *profile)
{
    GArray *totals = walk->tally->totals;
    g_auto(IdTable) index = {0};
    size_t count = perf_file_event_count(walk->file);
    for (size_t i = 0; i < count; i++) {
        const char *name =
            lnt_intern_clean(profile, name_of(perf_file_event(walk->file, i), count));
        walk->counter_of_event[i] = id_table_intern(&index, (uintptr_t)name, 0, totals->len);
        if (walk->counter_of_event[i] == totals->len)
            g_array_append_vals(totals, &(LntCounter){name, lnt_integer(0)}, 1);
    }
}

static bool take_mapping(Walk *walk, const PerfRecord *record, const PerfEvent *event)
{
    Change change;
    if (!change_decode(record, &event->layout, &change))
        return false;
    if (record->type == PERF_RECORD_MMAP2 && change.is_data)
        return true;
    TimedMapping timed = {change.time, change.start, change.start + change.length,
                          walk->tally->mappings->len};
    timed_mappings_add(walk->mappings, &timed);
    TalliedMapping mapping = {
        .path = g_strdup(change.name),
        .build_id = change.build_id_size ? text_hex(change.build_id, change.build_id_size)
                                         : g_strdup(perf_file_build_id(walk->file, change.name)),
        .bias = change.file_offset - change.start,
    };
    g_array_append_val(walk->tally->mappings, mapping);
    return true;
}

static bool take_sample(Walk *walk, const PerfRecord *record, const PerfEvent *event)
{
    PerfSample sample;
    if (!sample_decode(record, &event->layout, &sample))
        return false;
    uint64_t time = event->layout.sample_type & PERF_SAMPLE_TIME ? sample.time : UINT64_MAX;
    uint32_t id = timed_mappings_find(walk->mappings, time, sample.ip);
    if (id == ID_NONE)
        return true;
    uint32_t counter = walk->counter_of_event[event->index];
    LntNumber *total = &g_array_index(walk->tally->totals, LntCounter, counter).number;
    *total = lnt_integer(saturating_add(total->magnitude, sample.period));

    TalliedMapping *mapping = &g_array_index(walk->tally->mappings, TalliedMapping, id);
    if (!mapping->hits)
        mapping->hits = g_array_new(FALSE, FALSE, sizeof(Hit));
    uint32_t pair = id_table_intern(&walk->pairs, id, counter, walk->pairs.count);
    uint32_t index = id_table_intern(&walk->hit_index, sample.ip, pair, mapping->hits->len);
    if (index == mapping->hits->len)
        g_array_append_vals(mapping->hits, &(Hit){sample.ip + mapping->bias, counter}, 1);
    Hit *hit = &g_array_index(mapping->hits, Hit, index);
    hit->value = saturating_add(hit->value, sample.period);
    return true;
}

static bool take_record(void *data, const PerfRecord *record, GError **error G_GNUC_UNUSED)
{
    Walk *walk = data;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (!is_sample && record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2)
        return true;
    const PerfEvent *event = perf_file_event_of(walk->file, record);
    return event && (is_sample ? take_sample : take_mapping)(walk, record, event);
}

static void clear_mapping(void *data)
{
    TalliedMapping *mapping = data;
    g_free(mapping->path);
    g_free(mapping->build_id);
    g_clear_pointer(&mapping->hits, g_array_unref);
}

static RecordedRun run_of(const PerfFile *file, const Source *source, LntProfile *profile)
{
    g_autoptr(Profile) facts = profile_new();
    perf_file_copy_facts(file, facts);
    const char *host = profile_fact(facts, FACT_HOST);
    return (RecordedRun){host ? lnt_intern_clean(profile, host) : NULL,
                         source->path ? file_written_ns(source->path) : 0};
}

Tally *tally_new(const Source *source, LntProfile *profile, GError **error)
{
    g_autoptr(PerfFile) file = perf_file_open(source, error);
    if (!file)
        return NULL;
    g_autoptr(Tally) tally = g_new(Tally, 1);
    tally->run = run_of(file, source, profile);
    tally->totals = g_array_new(FALSE, FALSE, sizeof(LntCounter));
    tally->mappings = g_array_new(FALSE, FALSE, sizeof(TalliedMapping));
    g_array_set_clear_func(tally->mappings, clear_mapping);
    g_autofree uint32_t *counter_of_event = g_new(uint32_t, perf_file_event_count(file));
    g_autoptr(TimedMappings) mappings = timed_mappings_new();
    Walk walk = {tally, file, counter_of_event, mappings};
    name_counters(&walk, profile);
    bool is_read = perf_file_walk(file, take_record, &walk, error);
    id_table_clear(&walk.hit_index);
    id_table_clear(&walk.pairs);
    return is_read ? g_steal_pointer(&tally) : NULL;
}

void tally_free(Tally *tally)
{
    g_array_unref(tally->totals);
    g_array_unref(tally->mappings);
    g_free(tally);
}
