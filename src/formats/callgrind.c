/* Valgrind's callgrind format, for callgrind_annotate and KCachegrind: every event, by line. */
#include "base/text.h"
#include "formats/format.h"
#include "profile/totals.h"

#include <inttypes.h>

/* What one location cost by itself, or through its calls of one function. */
typedef struct {
    GroupId function;
    GroupId callee; /* ID_NONE for the location's own cost */
    const char *file;
    uint32_t line;
    uint32_t index; /* of its values */
    uint64_t samples;
} Cost;

typedef struct {
    const Profile *profile;
    Grouping *grouping;
    GArray *costs;  /* of Cost */
    GArray *values; /* of uint64_t: one for each metric of each cost */
    IdTable index;
    GString *out;
    IdTable names; /* a name and its kind to the number that stands for it */
} Callgraph;

static void callgraph_clear(Callgraph *graph)
{
    grouping_free(graph->grouping);
    g_array_unref(graph->costs);
    g_array_unref(graph->values);
    id_table_clear(&graph->index);
    id_table_clear(&graph->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Callgraph, callgraph_clear)

/* `location` is ID_NONE for a sample without a stack. */
static void add_cost(Callgraph *graph, LocationId location, GroupId function, GroupId callee,
                     const Sample *sample)
{
    size_t width = graph->profile->metrics->len;
    uint32_t index = id_table_intern(&graph->index, location, callee, graph->costs->len);
    if (index == graph->costs->len) {
        size_t count = 0;
        const Frame *frames =
            location == ID_NONE ? NULL : profile_frames(graph->profile, location, &count);
        /* Inlined code counts at the line of the real function that called for it. */
        Frame frame = count ? frames[count - 1] : (Frame){0};
        g_array_append_vals(graph->costs, &(Cost){function, callee, frame.file, frame.line, index},
                            1);
        g_array_set_size(graph->values, graph->costs->len * width);
    }
    Cost *cost = &g_array_index(graph->costs, Cost, index);
    cost->samples = saturating_add(cost->samples, sample->count);
    uint64_t *value = &g_array_index(graph->values, uint64_t, index * width + sample->metric);
    *value = saturating_add(*value, sample->value);
}

/* Only a function's outermost call counts, so that recursion does not inflate its total. */
static void add_samples(Callgraph *graph)
{
    g_autofree size_t *last_seen = g_new0(size_t, graph->grouping->groups->len);
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(GroupId));
    for (size_t number = 1; number <= graph->profile->samples->len; number++) {
        const Sample *sample = profile_sample(graph->profile, number - 1);
        size_t depth;
        const LocationId *stack = profile_stack(graph->profile, sample->stack, &depth);
        grouping_path(graph->grouping, sample, path);
        const GroupId *functions = (const GroupId *)path->data;
        for (size_t i = depth; i-- > 1;) {
            last_seen[functions[i]] = number;
            if (last_seen[functions[i - 1]] != number)
                add_cost(graph, stack[i], functions[i], functions[i - 1], sample);
        }
        add_cost(graph, depth ? stack[0] : ID_NONE, functions[0], ID_NONE, sample);
    }
}

typedef enum { NAME_OF_OBJECT, NAME_OF_FILE, NAME_OF_FUNCTION } NameKind;

static void write_name(Callgraph *graph, const char *key, NameKind kind, const char *name)
{
    uint32_t fresh = graph->names.count + 1;
    uint32_t number = id_table_intern(&graph->names, (uintptr_t)name, kind, fresh);
    g_string_append_printf(graph->out, "%s=(%u)", key, number);
    if (number == fresh) {
        g_string_append_c(graph->out, ' ');
        text_append_printable(graph->out, name && name[strspn(name, " ")] ? name : "???");
    }
    g_string_append_c(graph->out, '\n');
}

static int by_function(const void *left_cost, const void *right_cost)
{
    const Cost *left = left_cost;
    const Cost *right = right_cost;
    if (left->function != right->function)
        return left->function < right->function ? -1 : 1;
    return g_strcmp0(left->file, right->file);
}

static void write_cost(Callgraph *graph, const Cost *cost)
{
    if (cost->callee != ID_NONE) {
        const Group *callee = grouping_group(graph->grouping, cost->callee);
        write_name(graph, "cob", NAME_OF_OBJECT, callee->binary);
        write_name(graph, "cfi", NAME_OF_FILE, callee->frame.file);
        write_name(graph, "cfn", NAME_OF_FUNCTION, callee->name);
        /* Sampling cannot count calls, and readers take a count of 0 for no call at all. */
        g_string_append_printf(graph->out, "calls=%" PRIu64 " %u\n", MAX(cost->samples, 1),
                               callee->frame.line);
    }
    size_t width = graph->profile->metrics->len;
    g_string_append_printf(graph->out, "%u", cost->line);
    for (size_t i = 0; i < width; i++)
        g_string_append_printf(graph->out, " %" PRIu64,
                               g_array_index(graph->values, uint64_t, cost->index * width + i));
    g_string_append_c(graph->out, '\n');
}

static void write_costs(Callgraph *graph)
{
    g_array_sort(graph->costs, by_function);
    GroupId function = ID_NONE;
    const char *file = NULL;
    for (size_t i = 0; i < graph->costs->len; i++) {
        const Cost *cost = &g_array_index(graph->costs, Cost, i);
        if (cost->function != function) {
            const Group *group = grouping_group(graph->grouping, cost->function);
            function = cost->function;
            file = group->frame.file;
            g_string_append_c(graph->out, '\n');
            write_name(graph, "ob", NAME_OF_OBJECT, group->binary);
            write_name(graph, "fl", NAME_OF_FILE, file);
            write_name(graph, "fn", NAME_OF_FUNCTION, group->name);
        }
        if (cost->file && cost->file != file) {
            file = cost->file;
            write_name(graph, "fi", NAME_OF_FILE, file);
        }
        write_cost(graph, cost);
    }
}

/* An event's short name is one word, which starts with a letter and is unlike the others. */
static GStrv name_events(const Profile *profile)
{
    GStrv names = g_new0(char *, profile->metrics->len + 1);
    for (MetricId id = 0; id < profile->metrics->len; id++) {
        const char *full = profile_metric(profile, id)->name;
        GString *name = g_string_new(g_ascii_isalpha(*full) ? "" : "e");
        for (; *full; full++)
            g_string_append_c(name, g_ascii_isalnum(*full) ? *full : '_');
        while (g_strv_contains((const char *const *)names, name->str))
            g_string_append_printf(name, "_%u", id);
        names[id] = g_string_free(name, FALSE);
    }
    return names;
}

static void write_header(GString *out, const Profile *profile, const char *title)
{
    const char *command = profile_fact(profile, "command");
    g_string_append(out, "# callgrind format\nversion: 1\ncreator: perfsmith-" PERFSMITH_VERSION
                         "\ncmd: ");
    text_append_printable(out, command ? command : title ? title : "???");
    g_string_append(out, "\npositions: line\n");
    g_auto(GStrv) names = name_events(profile);
    for (MetricId id = 0; id < profile->metrics->len; id++) {
        g_string_append_printf(out, "event: %s : ", names[id]);
        text_append_printable(out, profile_metric(profile, id)->name);
        g_string_append_c(out, '\n');
    }
    g_autofree char *list = g_strjoinv(" ", names);
    g_string_append_printf(out, "events: %s\nsummary:", list);
    g_autofree Amount *wholes = totals_of_metrics(profile);
    for (MetricId id = 0; id < profile->metrics->len; id++)
        g_string_append_printf(out, " %" PRIu64, wholes[id].value);
    g_string_append_c(out, '\n');
}

static GBytes *write_callgrind(const Export *export, GError **error)
{
    if (export->profile->metrics->len == 0) {
        set_error(error, ERROR_NOT_FOUND, "the profile has no events");
        return NULL;
    }
    g_auto(Callgraph) graph = {
        .profile = export->profile,
        .grouping = grouping_new(export->profile, &(GroupingOptions){0}),
        .costs = g_array_new(FALSE, FALSE, sizeof(Cost)),
        .values = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .out = g_string_new(NULL),
    };
    add_samples(&graph);
    write_header(graph.out, export->profile, export->title);
    write_costs(&graph);
    return g_string_free_to_bytes(graph.out);
}

static const Writer writer = {.name = "callgrind", .needs_lines = true, .write = write_callgrind};
REGISTER_WRITER(writer);
