/* What the NUMA pages ask beyond numaprof's routes, whose lists can be too long for a browser. */
#include "store/history.h"
#include "views/numa/report.h"
#include "web/numa_state.h"

enum { USUAL_ROWS = 100, MOST_ROWS = 100000, SEARCHED_PROFILES = 200, RANKED_ROWS = 10 };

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
    Store *store = request_store(request, error);
    unsigned kinds = KIND_BIT(PROFILE_RECORDING) | KIND_BIT(PROFILE_IMPORT);
    g_autoptr(GPtrArray) entries =
        store ? store_list_profiles(store, &(HistoryQuery){0}, kinds, SEARCHED_PROFILES, error)
              : NULL;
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

static bool answer_report(Request *request, GError **error)
{
    NumaState *state = numa_state_of(request, error);
    if (!state)
        return false;
    if (!state->report) {
        g_autoptr(NumaReport) report = numa_report_new(state->numa);
        GString *text = g_string_new(NULL);
        numa_report_render(report, FORMAT_JSON, RANKED_ROWS, text);
        state->report = g_strchomp(g_string_free(text, FALSE));
    }
    json_raw(request->json, NULL, state->report);
    return true;
}

/* The metrics from `first` to `last` of one side. */
typedef struct {
    NumaSide side;
    NumaMetric first;
    NumaMetric last;
} Measure;

static bool parse_measure(const Request *request, Measure *measure, GError **error)
{
    const char *name = request_text(request, "metric");
    *measure = (Measure){request_flag(request, "alloc") ? NUMA_ALLOC_SIDE : NUMA_ACCESS_SIDE,
                         NUMA_UNPINNED_PAGE, NUMA_REMOTE_MCDRAM};
    if (!name || g_str_equal(name, "allAccesses"))
        return true;
    if (g_str_equal(name, "allFirstTouches")) {
        *measure = (Measure){measure->side, NUMA_FIRST_TOUCH, NUMA_UNPINNED_FIRST_TOUCH};
        return true;
    }
    if (g_str_equal(name, "allMcdram")) {
        measure->first = NUMA_LOCAL_MCDRAM;
        return true;
    }
    for (NumaMetric metric = 0; metric < NUMA_METRICS; metric++) {
        measure->first = measure->last = metric;
        if (g_str_equal(name, numa_metric_names[metric]))
            return true;
    }
    return fail(error, ERROR_USAGE, "there is no NUMA metric '%s'", name);
}

static uint64_t value_of(const NumaSum *sum, const Measure *measure)
{
    uint64_t value = 0;
    for (NumaMetric metric = measure->first; metric <= measure->last; metric++)
        value = saturating_add(value, sum->sides[measure->side].of[metric]);
    return value;
}

static int largest_first(const void *left, const void *right, void *measure)
{
    uint64_t left_value = value_of(*(const NumaSum *const *)left, measure);
    uint64_t right_value = value_of(*(const NumaSum *const *)right, measure);
    return (left_value < right_value) - (left_value > right_value);
}

static void write_functions(Json *json, const GPtrArray *sums, const Measure *measure, size_t count)
{
    json_begin_array(json, "rows");
    for (size_t i = 0; i < count; i++) {
        const NumaSum *sum = sums->pdata[i];
        json_begin_object(json, NULL);
        json_string(json, "name", sum->first->function);
        json_string(json, "file", sum->first->file);
        json_string(json, "binary", sum->first->binary);
        json_uint(json, "value", value_of(sum, measure));
        json_end_object(json);
    }
    json_end_array(json);
    json_uint(json, "left_out", sums->len - count);
}

static bool answer_functions(Request *request, GError **error)
{
    Measure measure;
    uint64_t limit = USUAL_ROWS;
    NumaState *state = numa_state_of(request, error);
    if (!state || !parse_measure(request, &measure, error) ||
        !request_limit(request, MOST_ROWS, &limit, error))
        return false;
    if (!state->index)
        state->index = numa_index_new(state->numa);
    const char *search = request_text(request, "search");
    g_autoptr(GPtrArray) sums = g_ptr_array_new();
    uint64_t total = 0;
    for (size_t i = 0; i < state->index->functions->len; i++) {
        NumaSum *sum = &g_array_index(state->index->functions, NumaSum, i);
        total = saturating_add(total, value_of(sum, &measure));
        if (value_of(sum, &measure) > 0 && (!search || strcasestr(sum->first->function, search)))
            g_ptr_array_add(sums, sum);
    }
    g_ptr_array_sort_with_data(sums, largest_first, &measure);
    json_begin_object(request->json, NULL);
    json_uint(request->json, "total", total);
    write_functions(request->json, sums, &measure, MIN(sums->len, limit));
    json_end_object(request->json);
    return true;
}

/* Text that is not at hand is no failure: the figures are still worth showing. */
static bool write_code(Request *request, const NumaState *state, const char *text,
                       const GError *cause, const char *const *arguments, GError **error)
{
    json_begin_object(request->json, NULL);
    json_string(request->json, "text", text);
    json_string(request->json, "note", cause ? cause->message : NULL);
    if (!numa_state_answer(state, request->json, "stats", request->route->detail, arguments[0],
                           arguments[1], error))
        return false;
    json_end_object(request->json);
    return true;
}

static bool answer_source(Request *request, GError **error)
{
    const char *file = request_text(request, "file");
    if (!file)
        return fail(error, ERROR_USAGE, "give the source's path as file");
    NumaState *state = numa_state_of(request, error);
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = state ? numa_state_source(state, request, file, &cause) : NULL;
    return state && write_code(request, state, text, cause, (const char *[]){file, NULL}, error);
}

static bool answer_listing(Request *request, GError **error)
{
    const char *arguments[] = {request_text(request, "in"), request_text(request, "name")};
    if (!arguments[0] || !arguments[1])
        return fail(error, ERROR_USAGE, "give the function as name, and its binary as in");
    NumaState *state = numa_state_of(request, error);
    g_autoptr(GError) cause = NULL;
    g_autofree char *text =
        state ? numa_disassemble(state->queries, arguments[0], arguments[1], &cause) : NULL;
    return state && write_code(request, state, text, cause, arguments, error);
}

static const Route routes[] = {
    {"/api/v1/numa-profiles", false, answer_profiles},
    {"/api/v1/numa-report", true, answer_report},
    {"/api/v1/numa-functions", true, answer_functions},
    {"/api/v1/numa-source", true, answer_source, "getFileStats"},
    {"/api/v1/numa-listing", true, answer_listing, "getAsmFileStats"},
    {0},
};
REGISTER_ROUTES(routes);
