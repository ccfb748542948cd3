/* What the NUMA pages ask beyond numaprof's routes, whose lists can be too long for a browser. */
#include "store/history.h"
#include "views/numa/functions.h"
#include "views/numa/report_output.h"
#include "web/numa_cache.h"

enum { USUAL_ROWS = 100, SEARCHED_PROFILES = 200, RANKED_ROWS = 10 };

static bool has_numa_metric(const GPtrArray *totals)
{
    for (size_t i = 0; i < totals->len; i++) {
        for (size_t metric = 0; metric < NUMA_METRICS; metric++) {
            if (g_str_equal(((const BinaryTotal *)totals->pdata[i])->metric,
                            numa_metric_names[metric]))
                return true;
        }
    }
    return false;
}

/* Goes by the events that the history has at each profile's start, so that none is opened. */
static bool answer_profiles(Request *request, GError **error)
{
    uint64_t limit = SEARCHED_PROFILES;
    if (!request_limit(request, MOST_ROWS, &limit, error))
        return false;
    Store *store = request_store(request, error);
    unsigned kinds = KIND_BIT(PROFILE_RECORDING) | KIND_BIT(PROFILE_IMPORT);
    g_autoptr(GPtrArray) entries =
        store ? store_list_profiles(store, &(HistoryQuery){0}, kinds, limit, error) : NULL;
    if (!entries)
        return false;
    json_begin_object(request->json, NULL);
    json_begin_array(request->json, "ids");
    for (size_t i = 0; i < entries->len; i++) {
        const ProfileEntry *entry = entries->pdata[i];
        HistoryQuery start = {entry->start_ns, entry->start_ns + 1, entry->host};
        g_autoptr(GPtrArray) totals = history_binaries(store, &start, error);
        if (!totals)
            return false;
        if (has_numa_metric(totals))
            json_int(request->json, NULL, entry->id);
    }
    json_end_array(request->json);
    json_end_object(request->json);
    return true;
}

static const NumaReport *report_of(Request *request, GError **error)
{
    CachedNuma *cached = request_numa(request, error);
    if (cached && !cached->report)
        cached->report = numa_report_new(cached->numa);
    return cached ? cached->report : NULL;
}

static bool answer_report(Request *request, GError **error)
{
    const NumaReport *report = report_of(request, error);
    if (report)
        numa_report_write_json(report, RANKED_ROWS, request->json);
    return report != NULL;
}

static bool answer_ranking(Request *request, GError **error)
{
    NumaRanking ranking;
    uint64_t limit = USUAL_ROWS;
    const NumaReport *report = report_of(request, error);
    if (!report || !numa_ranking_parse(request_text(request, "ranking"), &ranking, error) ||
        !request_limit(request, MOST_ROWS, &limit, error))
        return false;
    g_autoptr(Table) table = numa_ranking_table(report, ranking, limit);
    json_begin_object(request->json, NULL);
    table_write_json(table, request->json, "rows");
    request_write_left_out(request, report->rankings[ranking]->len - table_row_count(table));
    json_end_object(request->json);
    return true;
}

static bool answer_functions(Request *request, GError **error)
{
    NumaMeasure measure;
    NumaSide side = request_flag(request, "alloc") ? NUMA_ALLOC_SIDE : NUMA_ACCESS_SIDE;
    uint64_t limit = USUAL_ROWS;
    CachedNuma *cached = request_numa(request, error);
    if (!cached || !numa_measure_parse(request_text(request, "metric"), side, &measure, error) ||
        !request_limit(request, MOST_ROWS, &limit, error))
        return false;
    request->is_cut = numa_write_functions(request->json, numa_queries_index(cached->queries),
                                           &measure, request_text(request, "search"), limit) > 0;
    return true;
}

/* Text that is not at hand is no failure: the figures are still worth showing. */
static void begin_code(Json *json, const char *text, const GError *cause)
{
    json_begin_object(json, NULL);
    json_string(json, "text", text);
    json_string(json, "note", cause ? cause->message : NULL);
}

static bool answer_source(Request *request, GError **error)
{
    const char *file = request_text(request, "file");
    if (!file)
        return fail(error, ERROR_USAGE, "give the source's path as file");
    CachedNuma *cached = request_numa(request, error);
    if (!cached)
        return false;
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = cached_numa_source(cached, file, &cause);
    begin_code(request->json, text, cause);
    numa_write_lines(request->json, "stats", numa_queries_index(cached->queries), file,
                     request_text(request, "in"));
    json_end_object(request->json);
    return true;
}

static bool answer_listing(Request *request, GError **error)
{
    const char *binary = request_text(request, "in");
    const char *name = request_text(request, "name");
    if (!binary || !name)
        return fail(error, ERROR_USAGE, "give the function as name, and its binary as in");
    CachedNuma *cached = request_numa(request, error);
    if (!cached)
        return false;
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = numa_disassemble(cached->queries, binary, name, &cause);
    begin_code(request->json, text, cause);
    if (!cached_numa_answer(cached, request->json, "stats", "getAsmFileStats", binary, name, error))
        return false;
    json_end_object(request->json);
    return true;
}

static const Route routes[] = {
    {"/api/v1/numa-profiles", false, answer_profiles},
    {"/api/v1/numa-report", true, answer_report},
    {"/api/v1/numa-ranking", true, answer_ranking},
    {"/api/v1/numa-functions", true, answer_functions},
    {"/api/v1/numa-source", true, answer_source},
    {"/api/v1/numa-listing", true, answer_listing},
    {0},
};
REGISTER_ROUTES(routes);
