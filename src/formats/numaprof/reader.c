/* A numaprof file as an INPUT, and `export --to numaprof`. */
#include "base/clock.h"
#include "formats/format.h"
#include "formats/numaprof/numaprof.h"
#include "symbols/recorded_run.h"

/* In our own recordings these are samples of time, and are named so. */
static const char *const sampled_names[NUMA_METRICS] = {
    [NUMA_FIRST_TOUCH] = "firstTouch",
    [NUMA_UNPINNED_FIRST_TOUCH] = "unpinnedFirstTouch",
    [NUMA_LOCAL] = "localTime",
    [NUMA_REMOTE] = "remoteTime",
    [NUMA_LOCAL_MCDRAM] = "localMcdramTime",
    [NUMA_REMOTE_MCDRAM] = "remoteMcdramTime",
};

typedef struct {
    const NumaProfile *numa;
    Profile *profile;
    LocationId *locations; /* by symbol, plus one */
    MetricId metrics[NUMA_SIDES][NUMA_METRICS];
    IdTable texts; /* one of numa's strings, to an index into `interned` */
    GPtrArray *interned;
} Converter;

static const char *known_text(Converter *converter, const char *text)
{
    GPtrArray *interned = converter->interned;
    uint32_t index = id_table_intern(&converter->texts, (uintptr_t)text, 0, interned->len);
    if (index == interned->len)
        g_ptr_array_add(interned, g_str_equal(text, NUMA_UNKNOWN)
                                      ? NULL
                                      : (char *)profile_intern(converter->profile, text));
    return interned->pdata[index];
}

static LocationId add_location(Converter *converter, uint32_t index)
{
    const NumaSymbol *symbol = numa_symbol(converter->numa, index);
    const NumaMapping *mapping = numa_find_mapping(converter->numa, symbol->address);
    Module module = {MODULE_UNKNOWN, known_text(converter, symbol->binary)};
    uint64_t offset = symbol->address;
    if (mapping && mapping->file[0] == '/') {
        module = (Module){MODULE_ELF, mapping->file,
                          g_hash_table_lookup(converter->numa->build_ids, mapping->file)};
        offset += mapping->offset - mapping->lower;
    }
    Profile *profile = converter->profile;
    LocationId location =
        profile_add_location(profile, profile_add_module(profile, &module), offset);
    Frame frame = {known_text(converter, symbol->function), known_text(converter, symbol->file),
                   symbol->line};
    if (frame.function)
        profile_set_interned_frames(profile, location, &frame, 1);
    return location;
}

static LocationId locate(Converter *converter, uint32_t index)
{
    if (!converter->locations[index])
        converter->locations[index] = add_location(converter, index) + 1;
    return converter->locations[index] - 1;
}

static void add_metrics(Converter *converter, NumaSide side)
{
    bool is_sampled = converter->numa->sampling.frequency > 0;
    for (size_t i = 0; i < NUMA_METRICS; i++) {
        const char *name = is_sampled ? sampled_names[i] : numa_metric_names[i];
        converter->metrics[side][i] = ID_NONE;
        if (!name || (side == NUMA_ALLOC_SIDE && i == NUMA_NON_ALLOC))
            continue;
        /* The prefix is that of numaprof's callgrind converter. */
        g_autofree char *full = g_strconcat(side == NUMA_ALLOC_SIDE ? "alloc" : "", name, NULL);
        bool is_time = is_sampled && i > NUMA_UNPINNED_FIRST_TOUCH;
        Metric metric = {full, is_time ? "nanoseconds" : "count", !is_time};
        converter->metrics[side][i] = profile_add_metric(converter->profile, &metric);
    }
}

static void add_count(Converter *converter, StackId stack, MetricId metric, uint64_t count)
{
    Sample sample = {stack, 0, metric, 0, count};
    if (!profile_metric(converter->profile, metric)->without_count) {
        sample.count = count;
        if (__builtin_mul_overflow(count, NS_PER_SECOND / converter->numa->sampling.frequency,
                                   &sample.value))
            sample.value = UINT64_MAX;
    }
    profile_add_sample(converter->profile, &sample);
}

static void add_entry(Converter *converter, NumaSide side, const NumaEntry *entry)
{
    LocationId locations[NUMA_MAX_STACK];
    for (size_t i = 0; i < entry->depth; i++)
        locations[i] = locate(converter, entry->stack[i]);
    StackId stack = profile_add_stack(converter->profile, locations, entry->depth);
    for (size_t i = 0; i < NUMA_METRICS; i++) {
        if (entry->stats.of[i] > 0 && converter->metrics[side][i] != ID_NONE)
            add_count(converter, stack, converter->metrics[side][i], entry->stats.of[i]);
    }
}

static void add_unrecovered(Converter *converter)
{
    const GArray *entries = converter->numa->unrecovered;
    MetricId metric =
        profile_add_metric(converter->profile, &(Metric){"unknownAddressTime", "nanoseconds"});
    for (size_t i = 0; i < entries->len; i++) {
        const NumaUnrecovered *entry = &g_array_index(entries, NumaUnrecovered, i);
        LocationId location = locate(converter, entry->symbol);
        add_count(converter, profile_add_stack(converter->profile, &location, 1), metric,
                  entry->count);
    }
}

/* The date is local, and cut to the minute. */
RecordedRun numa_recorded_run(const NumaProfile *numa)
{
    enum { SECONDS_PER_MINUTE = 60 };
    g_autofree char *text = numa->date ? g_strconcat(numa->date, ":00", NULL) : NULL;
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    g_autoptr(GDateTime) minute = text ? g_date_time_new_from_iso8601(text, zone) : NULL;
    int64_t seconds = minute ? g_date_time_to_unix(minute) + SECONDS_PER_MINUTE : 0;
    return (RecordedRun){numa->host, CLAMP(seconds, 0, UINT32_MAX) * NS_PER_SECOND};
}

static void add_run(const NumaProfile *numa, Profile *profile)
{
    RecordedRun run = numa_recorded_run(numa);
    if (run.host)
        profile_set_fact(profile, FACT_HOST, run.host);
    recorded_run_ended_by(profile, run.end_ns);
}

Profile *numa_profile_of_symbol(const NumaProfile *numa, uint32_t index)
{
    g_autoptr(GPtrArray) interned = g_ptr_array_new();
    Converter converter = {numa, profile_new(), .interned = interned};
    add_location(&converter, index);
    id_table_clear(&converter.texts);
    add_run(numa, converter.profile);
    return converter.profile;
}

Profile *numa_to_profile(const NumaProfile *numa, GBytes *content)
{
    g_autofree LocationId *locations = g_new0(LocationId, numa->symbols->len + 1);
    g_autoptr(GPtrArray) interned = g_ptr_array_new();
    Converter converter = {numa, profile_new(), locations, .interned = interned};
    for (NumaSide side = 0; side < NUMA_SIDES; side++) {
        add_metrics(&converter, side);
        for (size_t i = 0; i < numa->entries[side]->len; i++)
            add_entry(&converter, side, numa_entry(numa, side, i));
    }
    if (numa->sampling.frequency > 0)
        add_unrecovered(&converter);
    id_table_clear(&converter.texts);

    Profile *profile = converter.profile;
    profile->lost_samples = numa->sampling.lost_records;
    if (numa->command)
        profile_set_fact(profile, "command", numa->command);
    add_run(numa, profile);
    profile_set_part(profile, NUMA_PART, content);
    return profile;
}

static bool recognises_numaprof(const Source *source)
{
    return source->bytes && numa_recognise(source->bytes);
}

static Profile *read_numaprof(const Source *source, GError **error)
{
    g_autoptr(NumaProfile) numa = numa_parse(source->bytes, source->monitor, error);
    return numa ? numa_to_profile(numa, source->bytes) : NULL;
}

static const Reader numaprof_reader = {
    .name = "numaprof",
    .recognises = recognises_numaprof,
    .read = read_numaprof,
};
REGISTER_READER(numaprof_reader);

static GBytes *write_numaprof(const Export *export, GError **error)
{
    GBytes *content = profile_part(export->profile, NUMA_PART);
    if (content)
        return g_bytes_ref(content);
    set_error(error, ERROR_UNSUPPORTED,
              "this format needs a single NUMA profile; `perfsmith numa record` makes one");
    return NULL;
}

static const Writer numaprof_writer = {
    .name = "numaprof",
    .is_unfiltered = true,
    .write = write_numaprof,
};
REGISTER_WRITER(numaprof_writer);
