/* The text of `perf script` as a Profile. It has names already, so no binary is looked at. */
#include "base/clock.h"
#include "formats/format.h"
#include "formats/perf_data/event_name.h"
#include "formats/perf_script/line.h"
#include "formats/text_file.h"
#include "symbols/symbolizer.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_EVENTS = 16384, SNIFFED_LINES = 200, MAX_KNOWN_LINES = 1 << 18 };

/* Where a frame is. The binary's name is the profile's string. */
typedef struct {
    uint64_t address;
    const char *binary;
    bool is_inlined;
    LocationId *location; /* that of its KnownLine, or NULL */
} FramePlace;

/* The same few lines make up most of a file, so each is parsed once. */
typedef struct {
    Frame frame;
    FramePlace place;
    LocationId location; /* of this frame alone and without a source line, or ID_NONE */
} KnownLine;

typedef struct {
    Profile *profile;
    bool ignores_ids;
    GHashTable *metrics; /* the event as the text has it, to its MetricId plus one */
    GHashTable *names;   /* a symbol as the text has it, to the profile's demangled string */
    GHashTable *known_lines;

    GString *line;
    size_t line_number;
    GString *header_line; /* which `header` points into */
    size_t header_number; /* 0 if the frames so far came without one */
    ScriptSample header;
    bool has_frame_lines;
    GArray *frames; /* of Frame, leaf first */
    GArray *places; /* of FramePlace, one for each of them */
    GArray *stack;

    double first_seconds;
    double last_seconds;
    size_t samples;
    size_t sample_lines;
    size_t other_lines;
    size_t first_other_line;
    bool has_binaries;
    bool has_wide_address; /* padded as perf pads it */
} Reading;

static Reading reading_new(bool ignores_ids)
{
    return (Reading){
        .profile = profile_new(),
        .ignores_ids = ignores_ids,
        .metrics = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .known_lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .line = g_string_new(NULL),
        .header_line = g_string_new(NULL),
        .frames = g_array_new(FALSE, FALSE, sizeof(Frame)),
        .places = g_array_new(FALSE, FALSE, sizeof(FramePlace)),
        .stack = g_array_new(FALSE, FALSE, sizeof(LocationId)),
        .first_seconds = INFINITY,
    };
}

static void reading_clear(Reading *reading)
{
    g_clear_pointer(&reading->profile, profile_free);
    g_hash_table_unref(reading->metrics);
    g_hash_table_unref(reading->names);
    g_hash_table_unref(reading->known_lines);
    g_string_free(reading->line, TRUE);
    g_string_free(reading->header_line, TRUE);
    g_array_unref(reading->frames);
    g_array_unref(reading->places);
    g_array_unref(reading->stack);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static const char *function_name(Reading *reading, const char *symbol)
{
    const char *name = g_hash_table_lookup(reading->names, symbol);
    if (!name) {
        g_autofree char *readable = demangle(symbol);
        name = profile_intern(reading->profile, readable);
        g_hash_table_insert(reading->names, g_strdup(symbol), (char *)name);
    }
    return name;
}

/* A file with a process id in its name would keep two runs from being compared. */
static bool is_jit_file(const char *path)
{
    const char *name = strrchr(path, '/') ?: path;
    return (g_str_has_prefix(name, "/perf-") && g_str_has_suffix(name, ".map")) ||
           (g_str_has_prefix(name, "/jitted-") && g_str_has_suffix(name, ".so"));
}

static KnownLine intern_frame(Reading *reading, const ScriptFrame *parsed)
{
    const char *binary = parsed->binary && is_jit_file(parsed->binary) ? "[jit]" : parsed->binary;
    reading->has_binaries |= binary != NULL;
    return (KnownLine){
        .frame = {function_name(reading, parsed->symbol ?: "[unknown]")},
        .place = {parsed->address, profile_intern(reading->profile, binary), parsed->is_inlined},
        .location = ID_NONE,
    };
}

static void add_frame(Reading *reading, const KnownLine *known)
{
    g_array_append_val(reading->frames, known->frame);
    g_array_append_val(reading->places, known->place);
}

static void add_frame_line(Reading *reading, char *line)
{
    KnownLine *known = g_hash_table_lookup(reading->known_lines, line);
    if (!known) {
        known = g_new(KnownLine, 1);
        g_hash_table_insert(reading->known_lines, g_strdup(line), known);
        reading->has_wide_address |= script_frame_is_padded(line);
        ScriptFrame parsed = script_frame_parse(line);
        *known = intern_frame(reading, &parsed);
        known->place.location = &known->location;
    }
    add_frame(reading, known);
}

static void add_source_line(Reading *reading, const ScriptSourceLine *source)
{
    size_t last = reading->frames->len - 1;
    g_array_index(reading->frames, Frame, last).file =
        profile_intern(reading->profile, source->file);
    g_array_index(reading->frames, Frame, last).line = source->line;
    g_array_index(reading->places, FramePlace, last).is_inlined |= source->is_inlined;
}

/* `place` is that of the last frame. */
static LocationId locate(Reading *reading, const Frame *frames, size_t count,
                         const FramePlace *place)
{
    LocationId *known = count == 1 && !frames->file ? place->location : NULL;
    if (known && *known != ID_NONE)
        return *known;
    ModuleId module = profile_add_module(reading->profile, &(Module){MODULE_NAMED, place->binary});
    LocationId location = profile_add_named_location(reading->profile, module, frames, count);
    if (known)
        *known = location;
    return location;
}

/* Inlined functions come before the one that holds them, and have its address. */
static StackId add_stack(Reading *reading)
{
    const Frame *frames = (const Frame *)reading->frames->data;
    const FramePlace *places = (const FramePlace *)reading->places->data;
    size_t count = reading->frames->len;
    g_array_set_size(reading->stack, 0);
    for (size_t first = 0, last = 0; last < count; last++) {
        if (places[last].is_inlined && last + 1 < count &&
            places[last + 1].address == places[last].address)
            continue;
        LocationId location = locate(reading, frames + first, last + 1 - first, &places[last]);
        g_array_append_val(reading->stack, location);
        first = last + 1;
    }
    return profile_add_stack(reading->profile, (const LocationId *)reading->stack->data,
                             reading->stack->len);
}

static MetricId metric_of(Reading *reading, const ScriptSample *header)
{
    const char *event = header->event ?: header->has_period ? "events" : "samples";
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(reading->metrics, event));
    if (known)
        return known - 1;
    g_autofree char *name = event_name_for_all_cores(event);
    bool is_clock = g_str_has_prefix(name, "cpu-clock") || g_str_has_prefix(name, "task-clock");
    Metric metric = {name, is_clock && header->has_period ? "nanoseconds" : "count"};
    MetricId id = profile_add_metric(reading->profile, &metric);
    g_hash_table_insert(reading->metrics, g_strdup(event), GUINT_TO_POINTER(id + 1));
    return id;
}

static void add_sample(Reading *reading)
{
    const ScriptSample *header = &reading->header;
    Labels labels = {header->pid, header->tid, header->command};
    if (reading->ignores_ids)
        labels.pid = labels.tid = 0;
    Sample sample = {
        .stack = add_stack(reading),
        .labels = profile_add_labels(reading->profile, &labels),
        .metric = metric_of(reading, header),
        .count = 1,
        .value = header->has_period ? header->period : 1,
    };
    profile_add_sample(reading->profile, &sample);
    reading->samples++;
    reading->sample_lines += 1 + reading->frames->len;
    if (header->has_time) {
        reading->first_seconds = MIN(reading->first_seconds, header->seconds);
        reading->last_seconds = MAX(reading->last_seconds, header->seconds);
    }
}

static void forget_frames(Reading *reading)
{
    g_array_set_size(reading->frames, 0);
    g_array_set_size(reading->places, 0);
}

static void note_record(Reading *reading, const char *record)
{
    static const char lost[] = "LOST lost ";
    Profile *profile = reading->profile;
    reading->sample_lines++;
    if (g_str_has_prefix(record, lost))
        profile->lost_samples = saturating_add(profile->lost_samples,
                                               g_ascii_strtoull(record + strlen(lost), NULL, 10));
}

/* Any text passes for a thread's name, so a sample must have more than that. */
static void end_sample(Reading *reading)
{
    const ScriptSample *header = &reading->header;
    if (header->record)
        note_record(reading, header->record);
    else if (reading->frames->len > 0 || (header->has_time && (header->event || header->tid)))
        add_sample(reading);
    else if (reading->header_number && reading->other_lines++ == 0)
        reading->first_other_line = reading->header_number;
    reading->header = (ScriptSample){0};
    reading->header_number = 0;
    reading->has_frame_lines = false;
    forget_frames(reading);
    if (g_hash_table_size(reading->known_lines) > MAX_KNOWN_LINES)
        g_hash_table_remove_all(reading->known_lines);
}

static void begin_sample(Reading *reading, const char *line)
{
    end_sample(reading);
    reading->header = script_sample_parse(g_string_assign(reading->header_line, line)->str);
    reading->header_number = reading->line_number;
    if (!reading->header.has_frame)
        return;
    reading->has_wide_address = true;
    KnownLine frame = intern_frame(reading, &reading->header.frame);
    add_frame(reading, &frame);
}

/* Of `perf script --header`. */
static void read_comment(Reading *reading, const char *line)
{
    static const char *const facts[][2] = {
        {"# hostname : ", FACT_HOST}, {"# os release : ", FACT_KERNEL_RELEASE},
        {"# arch : ", FACT_MACHINE},  {"# perf version : ", "perf"},
        {"# cpudesc : ", "cpu"},      {"# cmdline : ", "command"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        if (g_str_has_prefix(line, facts[i][0]))
            profile_set_fact(reading->profile, facts[i][1], line + strlen(facts[i][0]));
    }
}

/* The text of a source line, registers or an instruction, which are not kept. */
static bool is_about_last_sample(const Reading *reading, const char *line)
{
    if (*line == '|')
        return reading->samples + reading->frames->len > 0;
    return reading->has_frame_lines && script_line_has_later_fields(line);
}

static void read_line(Reading *reading, char *line)
{
    ScriptSourceLine source;
    bool expects_frames =
        reading->has_frame_lines || (reading->header_number && !reading->header.has_frame);
    if (!*line) {
        end_sample(reading);
    } else if (*line == '#' && !g_ascii_isgraph(line[1])) {
        read_comment(reading, line);
    } else if (is_about_last_sample(reading, line)) {
        reading->sample_lines++;
    } else if (reading->frames->len > 0 && script_source_line_parse(line, &source)) {
        add_source_line(reading, &source);
    } else if (script_line_is_frame(line, expects_frames)) {
        /* What the first line had was a data address. */
        if (!reading->has_frame_lines)
            forget_frames(reading);
        reading->has_frame_lines = true;
        add_frame_line(reading, line);
    } else {
        begin_sample(reading, line);
    }
}

/* Takes one line from the start of `text`, and returns the rest. */
static const char *take_line(Reading *reading, const char *text, const char *end, char line_end)
{
    const char *stop = memchr(text, line_end, end - text) ?: end;
    g_string_append_len(g_string_truncate(reading->line, 0), text, stop - text);
    reading->line_number++;
    read_line(reading, g_strchomp(reading->line->str));
    return stop + (stop < end);
}

static char line_end_of(const char *text, size_t size)
{
    return memchr(text, '\n', size) ? '\n' : '\r';
}

static void warn_of_gaps(const Reading *reading, const Source *source, bool is_cut)
{
    if (is_cut)
        monitor_warn(source->monitor, "%s is cut short; using its whole samples", source->name);
    if (reading->other_lines)
        monitor_warn(source->monitor, "%s: skipped %zu line%s of no sample, from line %zu",
                     source->name, reading->other_lines, reading->other_lines == 1 ? "" : "s",
                     reading->first_other_line);
    if (reading->profile->lost_samples)
        monitor_warn(source->monitor, "%s: %" PRIu64 " samples were lost while it was recorded",
                     source->name, reading->profile->lost_samples);
    if (reading->profile->locations->len == 0)
        monitor_warn(source->monitor,
                     "%s names no functions; have `perf script` print them with -F +ip,+sym,+dso",
                     source->name);
}

static Profile *read_perf_script(const Source *source, GError **error)
{
    bool is_cut = false;
    g_autoptr(GBytes) plain = text_file_decode(source->bytes, &is_cut, error);
    if (!plain)
        return NULL;
    g_auto(Reading) reading = reading_new(source->ignores_ids);
    size_t size;
    const char *text = g_bytes_get_data(plain, &size);
    const char *end = text + size;
    char line_end = line_end_of(text, size);
    while (text < end) {
        text = take_line(&reading, text, end, line_end);
        if (g_hash_table_size(reading.metrics) > MAX_EVENTS) {
            set_error(error, ERROR_LIMIT, "it has more than the limit of %d events", MAX_EVENTS);
            return NULL;
        }
    }
    is_cut |= reading.has_binaries && !g_ascii_isspace(end[-1]) && end[-1] != ')';
    if (!is_cut)
        end_sample(&reading);
    if (reading.samples == 0) {
        set_error(error, ERROR_CORRUPT, "it ends within its first sample");
        return NULL;
    }
    double seconds = CLAMP(reading.last_seconds - reading.first_seconds, 0, G_MAXINT);
    reading.profile->duration_ns = isnan(seconds) ? 0 : llround(seconds * NS_PER_SECOND);
    warn_of_gaps(&reading, source, is_cut);
    return g_steal_pointer(&reading.profile);
}

/* Most of the first lines are those of samples, and not just indented numbers. */
static bool recognises_perf_script(const Source *source)
{
    g_autofree char *start = text_file_start(source->bytes);
    if (!start || g_str_has_prefix(start, "# tracer:"))
        return false;
    g_auto(Reading) reading = reading_new(true);
    const char *end = start + strlen(start);
    char line_end = line_end_of(start, end - start);
    for (const char *text = start;
         text < end && reading.sample_lines + reading.other_lines < SNIFFED_LINES;)
        text = take_line(&reading, text, end, line_end);
    end_sample(&reading);
    bool has_perfs_layout =
        reading.has_binaries || reading.last_seconds > 0 || reading.has_wide_address;
    return has_perfs_layout && reading.sample_lines > reading.other_lines;
}

static const Reader perf_script_reader = {
    .name = "perf script",
    .recognises = recognises_perf_script,
    .read = read_perf_script,
};
REGISTER_READER(perf_script_reader);
