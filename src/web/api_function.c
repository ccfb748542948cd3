/* The routes of one function: its code, and who calls it. */
#include "views/annotation_output.h"
#include "views/report.h"
#include "web/profile_cache.h"

enum { USUAL_BODIES = 4 };

static bool check_name(const Request *request, GError **error)
{
    return request_text(request, "name") || fail(error, ERROR_USAGE, "give the function's name");
}

static bool write_annotations(Request *request, unsigned needs, size_t limit, GError **error)
{
    CachedProfile *cached = request_profile(request, needs, error);
    if (!cached)
        return false;
    AnnotateOptions options = {
        .function = request_text(request, "name"),
        .binary = request_text(request, "in"),
        .symbolizer = request->site->options.symbolizer,
        .sources = &request->site->sources,
        .limit = limit,
        .index = cached_function_index(cached, true),
        .source_cache = request->site->options.source_cache,
    };
    size_t left_out;
    g_autoptr(GPtrArray) annotations = annotate(cached->profile, &options, &left_out, error);
    if (!annotations)
        return false;
    annotations_write_json(annotations, left_out, request->json);
    request->is_cut = left_out > 0;
    return true;
}

static bool answer_annotate(Request *request, GError **error)
{
    uint64_t limit = USUAL_BODIES;
    if (!check_name(request, error) || !request_limit(request, MOST_ROWS, &limit, error))
        return false;
    /* It may be an inlined function, which only the slower look-up finds. */
    return write_annotations(request, NEEDS_CODE, limit, NULL) ||
           write_annotations(request, NEEDS_CODE | NEEDS_LINES, limit, error);
}

/* Frees the report. */
static void write_rows(Json *json, const char *key, Report *report)
{
    g_autoptr(Table) table = report_table(report, &(RowChoice){.metric = ID_NONE}, NULL);
    table_write_json(table, json, key);
    report_free(report);
}

static bool answer_calls(Request *request, GError **error)
{
    CachedProfile *cached =
        check_name(request, error) ? request_profile(request, NEEDS_CODE, error) : NULL;
    if (!cached)
        return false;
    g_autoptr(FunctionMatch) match =
        function_index_find(cached_function_index(cached, request_is_inlined(request)),
                            request_text(request, "name"), request_text(request, "in"), error);
    if (!match)
        return false;
    json_begin_object(request->json, NULL);
    write_rows(request->json, "rows", report_of_function(match));
    write_rows(request->json, "callers", report_of_neighbours(match, NEIGHBOURS_CALLERS));
    write_rows(request->json, "callees", report_of_neighbours(match, NEIGHBOURS_CALLEES));
    json_end_object(request->json);
    return true;
}

static const Route routes[] = {
    {"/api/v1/annotate", true, answer_annotate},
    {"/api/v1/calls", true, answer_calls},
    {0},
};
REGISTER_ROUTES(routes);
