/* speedscope's JSON, as py-spy, rbspy, dotnet-trace, speedscope itself and others write it. */
#include "formats/format.h"
#include "formats/json/document.h"
#include "formats/text_file.h"

#include <math.h>

/* Of all stacks together. Events spell out to far more than their text. */
enum { MAX_FRAMES = 200 * 1000 * 1000, MAX_EVENTS = 16384 };

enum { FRACTION_SCALE = 1000 };

typedef struct {
    const char *name; /* in the file */
    const char *metric;
    const char *unit;
    double scale;
} WeightUnit;

static const WeightUnit UNITS[] = {
    {"none", "samples", "count", 1},
    {"bytes", "bytes", "bytes", 1},
    {"nanoseconds", "time", "nanoseconds", 1},
    {"microseconds", "time", "nanoseconds", 1e3},
    {"milliseconds", "time", "nanoseconds", 1e6},
    {"seconds", "time", "nanoseconds", 1e9},
};

typedef struct {
    Document json;
    Profile *profile;
    bool is_ours;       /* its profiles are events; in other files they are threads */
    bool has_samples;   /* each entry is one sample, and no sum of several */
    bool has_fractions; /* in weights without a unit */
    GArray *locations;  /* by frame */
    GArray *path;       /* of LocationId, root first */
    GArray *stack;
    uint64_t frames;
    Sample sample; /* the metric and labels of the profile being read */
    double scale;
} Reading;

static void reading_clear(Reading *reading)
{
    g_clear_pointer(&reading->profile, profile_free);
    g_array_unref(reading->locations);
    g_array_unref(reading->path);
    g_array_unref(reading->stack);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static bool goes_on(const Reading *reading)
{
    return !reading->json.error && reading->frames <= MAX_FRAMES &&
           reading->profile->metrics->len <= MAX_EVENTS;
}

static void read_frames(Reading *reading, const Node *frames)
{
    Document *json = &reading->json;
    FOR_EACH_CHILD (node, frames) {
        const char *file = document_text(json, node, "file");
        const Node *number = node_member(node, "line");
        double line = number && number->kind == NODE_NUMBER ? document_number(json, number) : 0;
        Frame frame = {document_text(json, node, "name") ?: "[unknown]"};
        if (file && line >= 1 && line <= UINT32_MAX)
            frame = (Frame){frame.function, file, (uint32_t)line};
        ModuleId module = profile_add_module(reading->profile, &(Module){MODULE_NAMED, file});
        LocationId location = profile_add_named_location(reading->profile, module, &frame, 1);
        g_array_append_val(reading->locations, location);
    }
}

/* ID_NONE for a fault. */
static LocationId location_of(Reading *reading, const Node *frame)
{
    int64_t index = document_index(&reading->json, frame, reading->locations->len);
    if (index < 0 && frame)
        document_refuse(&reading->json, frame, "there is no such frame");
    return reading->json.error ? ID_NONE : g_array_index(reading->locations, LocationId, index);
}

static void add_path(Reading *reading, const Node *source, double weight)
{
    double value = round(weight * reading->scale);
    if (weight < 0 || value >= (double)INT64_MAX)
        document_refuse(&reading->json, source, "the weight is negative or too large");
    if (reading->json.error || weight == 0)
        return;
    size_t depth = reading->path->len;
    LocationId *stack = (LocationId *)g_array_set_size(reading->stack, depth)->data;
    for (size_t i = 0; i < depth; i++)
        stack[i] = g_array_index(reading->path, LocationId, depth - 1 - i);
    reading->frames += depth;
    Sample sample = reading->sample;
    sample.stack = profile_add_stack(reading->profile, stack, depth);
    sample.count = reading->has_samples;
    sample.value = (uint64_t)value;
    profile_add_sample(reading->profile, &sample);
}

static void read_sampled(Reading *reading, const Node *profile)
{
    Document *json = &reading->json;
    const Node *samples = document_require(json, profile, "samples", NODE_ARRAY);
    const Node *weights = document_require(json, profile, "weights", NODE_ARRAY);
    if (weights && node_length(weights) != node_length(samples))
        document_refuse(json, weights, "%zu weights for %zu samples", node_length(weights),
                        node_length(samples));
    if (!weights)
        return;
    const Node *weight = weights + 1;
    FOR_EACH_CHILD (sample, samples) {
        if (!document_expect(json, sample, NODE_ARRAY) || !goes_on(reading))
            return;
        g_array_set_size(reading->path, 0);
        FOR_EACH_CHILD (frame, sample)
            g_array_append_vals(reading->path, &(LocationId){location_of(reading, frame)}, 1);
        add_path(reading, weight, document_number(json, weight));
        weight += weight->span;
    }
}

static void apply_event(Reading *reading, const Node *event)
{
    Document *json = &reading->json;
    GArray *path = reading->path;
    const char *type = document_text(json, event, "type");
    LocationId location = location_of(reading, document_require(json, event, "frame", NODE_NUMBER));
    if (g_strcmp0(type, "O") == 0)
        g_array_append_val(path, location);
    else if (g_strcmp0(type, "C") != 0)
        document_refuse(json, event, "the type is neither O nor C");
    else if (path->len == 0 || g_array_index(path, LocationId, path->len - 1) != location)
        document_refuse(json, event, "it closes a frame that is not the innermost open one");
    else
        g_array_set_size(path, path->len - 1);
}

/* Frames that are still open at the end count up to the last event. */
static void read_evented(Reading *reading, const Node *profile)
{
    Document *json = &reading->json;
    const Node *events = document_require(json, profile, "events", NODE_ARRAY);
    g_array_set_size(reading->path, 0);
    double last = 0;
    FOR_EACH_CHILD (event, events) {
        double now = document_number(json, document_require(json, event, "at", NODE_NUMBER));
        if (reading->path->len > 0 && now < last)
            document_refuse(json, event, "it is earlier than the event before it");
        if (!goes_on(reading))
            return;
        if (reading->path->len > 0)
            add_path(reading, event, now - last);
        apply_event(reading, event);
        last = now;
    }
}

static const WeightUnit *unit_of(Reading *reading, const Node *profile)
{
    const char *name = document_text(&reading->json, profile, "unit") ?: "none";
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++) {
        if (g_ascii_strcasecmp(name, UNITS[i].name) == 0)
            return &UNITS[i];
    }
    document_refuse(&reading->json, profile, "the unit '%.40s' is not known", name);
    return &UNITS[0];
}

static bool is_fraction(Reading *reading, const Node *number)
{
    double value = document_number(&reading->json, number);
    return value != floor(value);
}

/* Only weights that are all the same show that entries are single samples, which diff may test. */
static void survey_profile(Reading *reading, const Node *profile)
{
    const Node *weights = document_optional(&reading->json, profile, "weights", NODE_ARRAY);
    const Node *events = document_optional(&reading->json, profile, "events", NODE_ARRAY);
    bool is_plain = unit_of(reading, profile) == &UNITS[0];
    reading->has_samples &= weights != NULL;
    FOR_EACH_CHILD (weight, weights) {
        double value = document_number(&reading->json, weight);
        reading->has_samples &=
            value == (is_plain ? 1 : document_number(&reading->json, weights + 1));
        reading->has_fractions |= is_plain && is_fraction(reading, weight);
    }
    FOR_EACH_CHILD (event, events)
        reading->has_fractions |= is_plain && is_fraction(reading, node_member(event, "at"));
}

static void read_profile(Reading *reading, const Node *profile)
{
    const char *name = document_text(&reading->json, profile, "name");
    const WeightUnit *unit = unit_of(reading, profile);
    Metric metric = {unit->metric, unit->unit, !reading->has_samples};
    reading->scale = unit->scale;
    /* Ours are named "EVENT" or "EVENT: THREAD". */
    g_auto(GStrv) parts = reading->is_ours && name && *name ? g_strsplit(name, ": ", 2) : NULL;
    if (parts) {
        metric.name = parts[0];
    } else if (unit == &UNITS[0] && !reading->has_samples) {
        metric.name = reading->has_fractions ? "thousandths" : "weight";
        reading->scale = reading->has_fractions ? FRACTION_SCALE : 1;
    }
    reading->sample = (Sample){
        .metric = profile_add_metric(reading->profile, &metric),
        .labels =
            profile_add_labels(reading->profile, &(Labels){.command = parts ? parts[1] : name}),
    };
    const char *type = document_text(&reading->json, profile, "type");
    if (g_strcmp0(type, "sampled") == 0)
        read_sampled(reading, profile);
    else if (g_strcmp0(type, "evented") == 0)
        read_evented(reading, profile);
    else
        document_refuse(&reading->json, profile, "the type is neither sampled nor evented");
}

static void read_root(Reading *reading, const Node *root)
{
    Document *json = &reading->json;
    reading->is_ours = g_str_has_prefix(document_text(json, root, "exporter") ?: "", "perfsmith@");
    reading->has_samples = !reading->is_ours;
    const Node *shared = document_require(json, root, "shared", NODE_OBJECT);
    read_frames(reading, document_require(json, shared, "frames", NODE_ARRAY));
    const Node *profiles = document_require(json, root, "profiles", NODE_ARRAY);
    FOR_EACH_CHILD (profile, profiles)
        survey_profile(reading, profile);
    FOR_EACH_CHILD (profile, profiles) {
        if (goes_on(reading))
            read_profile(reading, profile);
    }
    if (reading->profile->metrics->len == 0)
        profile_add_metric(reading->profile, &(Metric){"samples"});
}

static Profile *read_speedscope(const Source *source, GError **error)
{
    g_autoptr(NodeTree) tree = node_tree_read(source->bytes, error);
    if (!tree)
        return NULL;
    g_auto(Reading) reading = {
        .json = {tree},
        .profile = profile_new(),
        .locations = g_array_new(FALSE, FALSE, sizeof(LocationId)),
        .path = g_array_new(FALSE, FALSE, sizeof(LocationId)),
        .stack = g_array_new(FALSE, FALSE, sizeof(LocationId)),
    };
    read_root(&reading, node_tree_root(tree));
    if (!document_is_sound(&reading.json, error))
        return NULL;
    if (goes_on(&reading))
        return g_steal_pointer(&reading.profile);
    set_error(error, ERROR_LIMIT,
              "it has more than the limit of %d frames in its stacks, or %d events", MAX_FRAMES,
              MAX_EVENTS);
    return NULL;
}

/* The frames or the profiles may come first, and either may fill all that is looked at. */
static bool recognises_speedscope(const Source *source)
{
    g_autofree char *start = text_file_start(source->bytes);
    if (json_start_has_key(start, "shared") && json_start_has_key(start, "frames"))
        return true;
    return json_start_has_key(start, "profiles") &&
           (strstr(start, "\"sampled\"") || strstr(start, "\"evented\"") ||
            strstr(start, "speedscope.app"));
}

static const Reader speedscope_reader = {
    .name = "speedscope",
    .recognises = recognises_speedscope,
    .read = read_speedscope,
};
REGISTER_READER(speedscope_reader);
