/* V8's .cpuprofile, as `node --cpu-prof`, Deno and Chrome's developer tools write it. */
#include "base/order.h"
#include "formats/format.h"
#include "formats/json/document.h"
#include "formats/text_file.h"
#include "profile/grouping.h"

#include <math.h>

/* Of all stacks together. A tree spells out to far more than its text. */
enum { MAX_FRAMES = 200 * 1000 * 1000 };

#define NS_PER_MICROSECOND 1000.0

typedef struct {
    const Node *json;
    uint32_t parent; /* or ID_NONE */
    ModuleId module;
    Frame frame;
    LocationId as_caller; /* ID_NONE for the root, which is no function */
    uint64_t count;
    double microseconds;
} CallNode;

typedef struct {
    Document json;
    Profile *profile;
    GArray *calls; /* of CallNode */
    IdTable call_index;
    GArray *stack;
    uint64_t frames;
} Reading;

static void reading_clear(Reading *reading)
{
    g_clear_pointer(&reading->profile, profile_free);
    g_array_unref(reading->calls);
    g_array_unref(reading->stack);
    id_table_clear(&reading->call_index);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static CallNode *call_at(const Reading *reading, uint32_t index)
{
    return &g_array_index(reading->calls, CallNode, index);
}

/* The index of the node whose id `json` is, or ID_NONE. */
static uint32_t find_call(Reading *reading, const Node *json)
{
    uint32_t index = id_table_find(&reading->call_index, document_count(&reading->json, json), 0);
    if (index == ID_NONE)
        document_refuse(&reading->json, json, "there is no node with this id");
    return index;
}

/* The line of a call frame is where its function starts, counted from 0; it takes no time. */
static void name_call(Reading *reading, const Node *call_frame, CallNode *call)
{
    Document *json = &reading->json;
    const char *name = document_text(json, call_frame, "functionName");
    const char *url = document_text(json, call_frame, "url");
    int64_t line = document_index(json, node_member(call_frame, "lineNumber"), INT32_MAX);
    g_autofree char *path = url ? g_filename_from_uri(url, NULL, NULL) : NULL;
    const char *script = path ?: url;
    g_autofree char *made_up =
        name || !script
            ? NULL
            : g_strdup_printf("(anonymous %s:%d)", path_last_part(script), (int)line + 1);
    Profile *profile = reading->profile;
    call->module = profile_add_module(profile, &(Module){MODULE_NAMED, script});
    call->frame = (Frame){profile_intern(profile, name ?: made_up ?: "(anonymous)"),
                          profile_intern(profile, script)};
    call->as_caller = !script && g_strcmp0(name, "(root)") == 0
                          ? ID_NONE
                          : profile_add_named_location(profile, call->module, &call->frame, 1);
}

static void read_nodes(Reading *reading, const Node *nodes)
{
    Document *json = &reading->json;
    FOR_EACH_CHILD (node, nodes) {
        CallNode call = {node, ID_NONE};
        name_call(reading, document_require(json, node, "callFrame", NODE_OBJECT), &call);
        uint64_t id = document_count(json, document_require(json, node, "id", NODE_NUMBER));
        if (id_table_intern(&reading->call_index, id, 0, reading->calls->len) !=
            reading->calls->len)
            document_refuse(json, node, "another node has this id");
        g_array_append_val(reading->calls, call);
    }
    for (uint32_t i = 0; i < reading->calls->len && !json->error; i++) {
        const Node *parent = node_member(call_at(reading, i)->json, "parent");
        if (parent)
            call_at(reading, i)->parent = find_call(reading, parent);
        const Node *children =
            document_optional(json, call_at(reading, i)->json, "children", NODE_ARRAY);
        FOR_EACH_CHILD (child, children) {
            uint32_t index = find_call(reading, child);
            if (index != ID_NONE)
                call_at(reading, index)->parent = i;
        }
    }
}

typedef struct {
    double time;
    uint32_t call;
} Tick;

DEFINE_ASCENDING(compare_ticks, Tick, time)

/* As in Chrome, a sample lasts until the next, and the last one for the mean of the others. */
static void read_samples(Reading *reading, const Node *samples, const Node *deltas)
{
    Document *json = &reading->json;
    if (node_length(samples) != node_length(deltas))
        document_refuse(json, deltas, "%zu times for %zu samples", node_length(deltas),
                        node_length(samples));
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Tick));
    const Node *delta = deltas + 1;
    Tick tick = {0};
    FOR_EACH_CHILD (sample, samples) {
        tick.call = find_call(reading, sample);
        if (json->error)
            return;
        tick.time += document_number(json, delta);
        delta += delta->span;
        g_array_append_val(all, tick);
    }
    /* V8 writes some samples out of order, with negative deltas. */
    g_array_sort(all, compare_ticks);
    const Tick *ticks = (const Tick *)all->data;
    for (size_t i = 0; i < all->len; i++) {
        CallNode *call = call_at(reading, ticks[i].call);
        call->count++;
        if (i + 1 < all->len)
            call->microseconds += ticks[i + 1].time - ticks[i].time;
        else
            call->microseconds += i ? (ticks[i].time - ticks[0].time) / (double)i : ticks[0].time;
    }
}

static void read_hit_counts(Reading *reading, double microseconds)
{
    double total = 0;
    for (uint32_t i = 0; i < reading->calls->len; i++) {
        CallNode *call = call_at(reading, i);
        call->count = document_count(&reading->json, node_member(call->json, "hitCount"));
        total += (double)call->count;
    }
    for (uint32_t i = 0; i < reading->calls->len && total > 0; i++)
        call_at(reading, i)->microseconds =
            microseconds * (double)call_at(reading, i)->count / total;
}

static uint64_t whole_number(double value)
{
    return value > 0 ? (uint64_t)(MIN(value, (double)INT64_MAX / 2) + 0.5) : 0;
}

/* Adds the part of a node's samples between two fractions, so that the parts sum to the whole. */
static void add_part(Reading *reading, const CallNode *call, uint32_t line, double from, double to)
{
    Frame frame = {call->frame.function, call->frame.file, line};
    LocationId *stack = (LocationId *)reading->stack->data;
    stack[0] = profile_add_named_location(reading->profile, call->module, &frame, 1);
    double count = (double)call->count;
    double ns = call->microseconds * NS_PER_MICROSECOND;
    Sample sample = {
        .stack = profile_add_stack(reading->profile, stack, reading->stack->len),
        .count = whole_number(count * to) - whole_number(count * from),
        .value = whole_number(ns * to) - whole_number(ns * from),
    };
    profile_add_sample(reading->profile, &sample);
    reading->frames += reading->stack->len;
}

/* positionTicks tells how a node's own samples fell on its lines. */
static void add_by_line(Reading *reading, const CallNode *call)
{
    Document *json = &reading->json;
    const Node *positions = document_optional(json, call->json, "positionTicks", NODE_ARRAY);
    double total = 0;
    FOR_EACH_CHILD (position, positions)
        total += (double)document_count(json, node_member(position, "ticks"));
    if (total == 0 || !call->frame.file || json->error) {
        add_part(reading, call, 0, 0, 1);
        return;
    }
    double before = 0;
    FOR_EACH_CHILD (position, positions) {
        double after = before + (double)document_count(json, node_member(position, "ticks"));
        int64_t line = document_index(json, node_member(position, "line"), INT32_MAX);
        if (reading->frames <= MAX_FRAMES)
            add_part(reading, call, MAX(line, 0), before / total, after / total);
        before = after;
    }
}

static void add_call(Reading *reading, const CallNode *call)
{
    g_array_set_size(reading->stack, 1);
    size_t steps = 0;
    for (uint32_t at = call->parent; at != ID_NONE; at = call_at(reading, at)->parent) {
        if (++steps > reading->calls->len) {
            document_refuse(&reading->json, call->json, "its callers form a circle");
            return;
        }
        if (call_at(reading, at)->as_caller != ID_NONE)
            g_array_append_val(reading->stack, call_at(reading, at)->as_caller);
    }
    reading->frames += steps - (reading->stack->len - 1);
    add_by_line(reading, call);
}

static void read_root(Reading *reading, const Node *root)
{
    Document *json = &reading->json;
    /* The reply of the inspector's Profiler.stop, saved whole. */
    root = node_member(root, "profile") ?: root;
    read_nodes(reading, document_require(json, root, "nodes", NODE_ARRAY));
    double microseconds = document_number(json, node_member(root, "endTime")) -
                          document_number(json, node_member(root, "startTime"));
    reading->profile->duration_ns = (int64_t)whole_number(microseconds * NS_PER_MICROSECOND);
    const Node *samples = document_optional(json, root, "samples", NODE_ARRAY);
    const Node *deltas = document_optional(json, root, "timeDeltas", NODE_ARRAY);
    if (node_length(samples) > 0 && deltas)
        read_samples(reading, samples, deltas);
    else
        read_hit_counts(reading, microseconds);
    for (uint32_t i = 0; i < reading->calls->len && reading->frames <= MAX_FRAMES; i++) {
        if (call_at(reading, i)->count > 0 && !json->error)
            add_call(reading, call_at(reading, i));
    }
}

static Profile *read_cpuprofile(const Source *source, GError **error)
{
    g_autoptr(NodeTree) tree = node_tree_read(source->bytes, error);
    if (!tree)
        return NULL;
    g_auto(Reading) reading = {
        .json = {tree},
        .profile = profile_new(),
        .calls = g_array_new(FALSE, FALSE, sizeof(CallNode)),
        .stack = g_array_new(FALSE, FALSE, sizeof(LocationId)),
    };
    /* V8 samples by the clock, whether the thread runs or waits. */
    profile_add_metric(reading.profile, &(Metric){"wall-time", "nanoseconds"});
    read_root(&reading, node_tree_root(tree));
    if (!document_is_sound(&reading.json, error))
        return NULL;
    if (reading.frames <= MAX_FRAMES)
        return g_steal_pointer(&reading.profile);
    set_error(error, ERROR_LIMIT, "its stacks have more than the limit of %d frames", MAX_FRAMES);
    return NULL;
}

static bool recognises_cpuprofile(const Source *source)
{
    g_autofree char *start = text_file_start(source->bytes);
    return json_start_has_key(start, "nodes") && json_start_has_key(start, "callFrame") &&
           !json_start_has_key(start, "traceEvents");
}

static const Reader cpuprofile_reader = {
    .name = "cpuprofile",
    .recognises = recognises_cpuprofile,
    .read = read_cpuprofile,
};
REGISTER_READER(cpuprofile_reader);
