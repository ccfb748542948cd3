/* The routes that show one profile as `report` and `diff` do. */
#include "base/clock.h"
#include "views/changes.h"
#include "views/report.h"
#include "web/profile_cache.h"

enum { USUAL_ROWS = 100 };

static void write_events(Json *json, const char *key, const Profile *profile)
{
    g_autofree Amount *wholes = totals_of_metrics(profile);
    json_begin_array(json, key);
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

/* So that a page can tell apart two of one name, even where it shows only one. */
static void write_binaries(Json *json, const Profile *profile)
{
    json_begin_array(json, "binaries");
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        if (strchr(profile_module(profile, id)->path, '/'))
            json_string(json, NULL, profile_module(profile, id)->path);
    }
    json_end_array(json);
}

static bool answer_profile(Request *request, GError **error)
{
    CachedProfile *cached = request_profile(request, NEEDS_NAMES, error);
    if (!cached)
        return false;
    const Profile *profile = cached->profile;
    Json *json = request->json;
    json_begin_object(json, NULL);
    json_time(json, "start_time", profile->start_ns);
    json_double(json, "duration_seconds", (double)profile->duration_ns / NS_PER_SECOND);
    json_uint(json, "lost_samples", profile->lost_samples);
    json_bool(json, "has_branches", profile->branches.edges->len > 0);
    write_events(json, "events", profile);
    write_binaries(json, profile);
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
        g_array_sort_with_data(report->rows, by_name, (void *)report->grouping);
    else if (g_strcmp0(sort, "binary") == 0)
        g_array_sort_with_data(report->rows, by_binary, (void *)report->grouping);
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
        .grouping.inlined = request_is_inlined(request),
        .sorts_by_total = g_strcmp0(request_text(request, "sort"), "total") == 0,
        .neighbours_of = callers ? callers : request_text(request, "callees"),
        .neighbours_in = request_text(request, "in"),
        .neighbours = callers ? NEIGHBOURS_CALLERS : NEIGHBOURS_CALLEES,
    };
    uint64_t limit = USUAL_ROWS;
    if (!report_parse_by(request_text(request, "by"), &options.grouping.by, error) ||
        !request_limit(request, MOST_ROWS, &limit, error))
        return false;
    CachedProfile *cached = request_profile(
        request, options.grouping.by == GROUP_BY_LINE ? NEEDS_LINES : NEEDS_NAMES, error);
    RowChoice choice = {.limit = limit, .search = request_text(request, "search")};
    if (!cached || !request_metric(request, cached->profile, &choice.metric, error))
        return false;
    g_autoptr(Report) report = report_new(cached->profile, &options, error);
    if (!report || !sort_rows(report, request, error))
        return false;
    size_t left_out;
    g_autoptr(Table) table = report_table(report, &choice, &left_out);
    json_begin_object(request->json, NULL);
    table_write_json(table, request->json, "rows");
    request_write_left_out(request, left_out);
    json_end_object(request->json);
    return true;
}

static bool names_a_binary(const char *warning, const Profile *profile)
{
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        const Module *module = profile_module(profile, id);
        if (module->kind == MODULE_KERNEL ? strstr(warning, "kernel") != NULL
                                          : *module->path == '/' && strstr(warning, module->path))
            return true;
    }
    return false;
}

/* The symbolizer warns of a binary only once, which may have been for another selection. */
static void add_warnings(GPtrArray *found, const Request *request, const CachedProfile *cached)
{
    const SiteOptions *options = &request->site->options;
    for (size_t i = 0; i < cached->warnings->len; i++)
        warning_list_add(found, cached->warnings->pdata[i]);
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    if (options->warnings)
        warning_log_copy(options->warnings, 0, all);
    for (size_t i = 0; i < all->len; i++) {
        if (options->profile || names_a_binary(all->pdata[i], cached->profile))
            warning_list_add(found, all->pdata[i]);
    }
}

static bool answer_warnings(Request *request, GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    CachedPair pair = {0};
    if (!request_has_baseline(request))
        pair.after = request_profile(request, NEEDS_NAMES, error);
    else if (!request_pair(request, &pair, error))
        return false;
    if (!pair.after)
        return false;
    add_warnings(found, request, pair.after);
    if (pair.before)
        add_warnings(found, request, pair.before);
    json_begin_object(request->json, NULL);
    json_strings(request->json, "warnings", found);
    json_end_object(request->json);
    return true;
}

static bool answer_diff_events(Request *request, GError **error)
{
    CachedPair pair;
    if (!request_pair(request, &pair, error))
        return false;
    const Profile *before = pair.before->profile;
    const Profile *after = pair.after->profile;
    Json *json = request->json;
    json_begin_object(json, NULL);
    write_events(json, "before_events", before);
    write_events(json, "after_events", after);
    g_autoptr(GArray) metrics = comparable_metrics(before, after);
    json_begin_array(json, "events");
    for (size_t i = 0; i < metrics->len; i++)
        json_string(json, NULL, profile_metric(after, g_array_index(metrics, MetricId, i))->name);
    json_end_array(json);
    json_end_object(json);
    return true;
}

static bool answer_diff(Request *request, GError **error)
{
    uint64_t limit = USUAL_ROWS;
    if (!request_limit(request, MOST_ROWS, &limit, error))
        return false;
    CachedProfile *cached = request_diff(request, error);
    if (!cached)
        return false;
    const Diff *diff = cached->diff;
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
    write_binaries(json, diff->joint);
    table_write_json(table, json, "rows");
    request_write_left_out(request, left_out);
    json_end_object(json);
    return true;
}

static const Route routes[] = {
    {"/api/v1/profile", true, answer_profile},   {"/api/v1/report", true, answer_report},
    {"/api/v1/warnings", true, answer_warnings}, {"/api/v1/diff-events", true, answer_diff_events},
    {"/api/v1/diff", true, answer_diff},         {0},
};
REGISTER_ROUTES(routes);
