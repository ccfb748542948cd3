/* The routes that show one profile as `report`, `annotate` and `diff` do. */
#include "base/clock.h"
#include "views/annotation_output.h"
#include "views/changes.h"
#include "views/report.h"
#include "web/loaded.h"

enum { USUAL_ROWS = 100, MOST_ROWS = 100000, MOST_BODIES = 4 };

static void write_events(Json *json, const Profile *profile)
{
    g_autofree Amount *wholes = totals_of_metrics(profile);
    json_begin_array(json, "events");
    for (MetricId id = 0; id < profile->metrics->len; id++) {
        const Metric *metric = profile_metric(profile, id);
        if (wholes[id].value == 0)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "name", metric->name);
        json_string(json, "unit", metric->unit);
        json_uint(json, "total", wholes[id].value);
        if (metric->without_count)
            json_null(json, "samples");
        else
            json_uint(json, "samples", wholes[id].count);
        json_end_object(json);
    }
    json_end_array(json);
}

static bool answer_profile(Request *request, GError **error)
{
    Loaded *loaded = loaded_get(request, NEEDS_NAMES, error);
    if (!loaded)
        return false;
    const Profile *profile = loaded->profile;
    Json *json = request->json;
    json_begin_object(json, NULL);
    json_time(json, "start_time", profile->start_ns);
    json_double(json, "duration_seconds", (double)profile->duration_ns / NS_PER_SECOND);
    json_uint(json, "lost_samples", profile->lost_samples);
    json_bool(json, "has_branches", profile->branches.edges->len > 0);
    write_events(json, profile);
    json_begin_object(json, "facts");
    for (GTreeNode *node = g_tree_node_first(profile->facts); node; node = g_tree_node_next(node))
        json_string(json, g_tree_node_key(node), g_tree_node_value(node));
    json_end_object(json);
    json_end_object(json);
    return true;
}

static int by_name(const void *left, const void *right, void *grouping)
{
    return g_ascii_strcasecmp(grouping_group(grouping, ((const Total *)left)->group)->name,
                              grouping_group(grouping, ((const Total *)right)->group)->name);
}

static int by_binary(const void *left_row, const void *right_row, void *grouping)
{
    const char *left = grouping_group(grouping, ((const Total *)left_row)->group)->binary;
    const char *right = grouping_group(grouping, ((const Total *)right_row)->group)->binary;
    return strcmp(path_last_part(left ? left : ""), path_last_part(right ? right : ""));
}

static bool sort_rows(Report *report, const Request *request, GError **error)
{
    const char *sort = request_text(request, "sort");
    if (g_strcmp0(sort, "name") == 0)
        g_array_sort_with_data(report->rows, by_name, report->grouping);
    else if (g_strcmp0(sort, "binary") == 0)
        g_array_sort_with_data(report->rows, by_binary, report->grouping);
    else if (sort && !g_str_equal(sort, "self") && !g_str_equal(sort, "total"))
        return fail(error, ERROR_USAGE, "sort takes self, total, name or binary, not '%s'", sort);
    Total *rows = (Total *)report->rows->data;
    for (size_t i = 0; request_flag(request, "reverse") && i < report->rows->len / 2; i++) {
        Total first = rows[i];
        rows[i] = rows[report->rows->len - 1 - i];
        rows[report->rows->len - 1 - i] = first;
    }
    return true;
}

static bool answer_report(Request *request, GError **error)
{
    const char *callers = request_text(request, "callers");
    ReportOptions options = {
        .grouping.inlined = loaded_is_inlined(request),
        .sorts_by_total = g_strcmp0(request_text(request, "sort"), "total") == 0,
        .neighbours_of = callers ? callers : request_text(request, "callees"),
        .neighbours = callers ? NEIGHBOURS_CALLERS : NEIGHBOURS_CALLEES,
    };
    uint64_t limit = USUAL_ROWS;
    if (!report_parse_by(request_text(request, "by"), &options.grouping.by, error) ||
        !request_limit(request, MOST_ROWS, &limit, error))
        return false;
    Loaded *loaded = loaded_get(
        request, options.grouping.by == GROUP_BY_LINE ? NEEDS_LINES : NEEDS_NAMES, error);
    RowChoice choice = {.limit = limit, .search = request_text(request, "search")};
    if (!loaded || !loaded_metric(request, loaded->profile, &choice.metric, error))
        return false;
    g_autoptr(Report) report = report_new(loaded->profile, &options, error);
    if (!report || !sort_rows(report, request, error))
        return false;
    size_t left_out;
    g_autoptr(Table) table = report_table(report, &choice, &left_out);
    json_begin_object(request->json, NULL);
    table_write_json(table, request->json, "rows");
    json_uint(request->json, "left_out", left_out);
    json_end_object(request->json);
    return true;
}

static bool answer_annotate(Request *request, GError **error)
{
    if (!request_text(request, "name"))
        return fail(error, ERROR_USAGE, "give the function's name");
    Loaded *loaded = loaded_get(request, NEEDS_CODE, error);
    if (!loaded)
        return false;
    AnnotateOptions options = {
        .function = request_text(request, "name"),
        .binary = request_text(request, "in"),
        .symbolizer = request->site->options.symbolizer,
        .sources = &request->site->sources,
        .limit = MOST_BODIES,
        .grouping = loaded_functions(loaded, request, false),
    };
    g_autoptr(GPtrArray) annotations = annotate(loaded->profile, &options, error);
    if (annotations)
        annotations_write_json(annotations, request->json);
    return annotations != NULL;
}

static bool answer_diff(Request *request, GError **error)
{
    uint64_t limit = USUAL_ROWS;
    if (!request_limit(request, MOST_ROWS, &limit, error))
        return false;
    Loaded *loaded = loaded_get_diff(request, error);
    if (!loaded)
        return false;
    const Diff *diff = loaded->diff;
    g_autoptr(Table) table = changes_table_new(diff->grouping->options.by, false);
    RowChoice choice = {.limit = limit, .search = request_text(request, "search")};
    size_t left_out = changes_add_rows(table, diff, &choice);
    g_autofree char *summary = changes_describe(diff);
    Json *json = request->json;
    json_begin_object(json, NULL);
    json_string(json, "summary", summary);
    json_string(json, "unit", diff->metric.unit);
    json_uint(json, "before", diff->before.value);
    json_uint(json, "after", diff->after.value);
    table_write_json(table, json, "rows");
    json_uint(json, "left_out", left_out);
    json_end_object(json);
    return true;
}

static const Route routes[] = {
    {"/api/v1/profile", true, answer_profile},
    {"/api/v1/report", true, answer_report},
    {"/api/v1/annotate", true, answer_annotate},
    {"/api/v1/diff", true, answer_diff},
    {0},
};
REGISTER_ROUTES(routes);
