/* The routes of the overview: what the store holds, and where its time went. */
#include "base/clock.h"
#include "views/inventory.h"
#include "web/route.h"

enum { USUAL_STEPS = 180, MOST_STEPS = 2000, USUAL_ROWS = 200, MOST_ROWS = 10000 };

static bool answer_extent(Request *request, GError **error)
{
    int64_t first_ns;
    int64_t last_ns;
    Store *store = request_store(request, error);
    if (!store || !history_extent(store, &first_ns, &last_ns, error))
        return false;
    json_begin_object(request->json, NULL);
    json_time(request->json, "first_time", first_ns);
    json_time(request->json, "last_time", last_ns);
    json_end_object(request->json);
    return true;
}

static bool answer_profiles(Request *request, GError **error)
{
    HistoryQuery query;
    uint64_t limit = USUAL_ROWS;
    Store *store = request_store(request, error);
    if (!store || !request_history_query(request, "", &query, error) ||
        !request_limit(request, MOST_ROWS, &limit, error))
        return false;
    unsigned kinds = KIND_BIT(PROFILE_RECORDING) | KIND_BIT(PROFILE_IMPORT);
    g_autoptr(GPtrArray) entries = store_list_profiles(store, &query, kinds, limit, error);
    return entries &&
           request_answer_rows(request, "profiles", inventory_of_profiles(entries, true));
}

static void write_totals(Json *json, const GPtrArray *totals)
{
    json_begin_array(json, "rows");
    for (size_t i = 0; i < totals->len; i++) {
        const BinaryTotal *total = totals->pdata[i];
        json_begin_object(json, NULL);
        json_time(json, "start_time", total->start_ns);
        json_string(json, "binary", total->path);
        json_string(json, "build_id", total->build_id);
        json_string(json, "event", total->metric);
        json_string(json, "unit", total->unit);
        json_uint(json, "samples", total->samples);
        json_uint(json, "self", total->value);
        json_end_object(json);
    }
    json_end_array(json);
}

static bool answer_binaries(Request *request, GError **error)
{
    HistoryQuery query;
    Store *store = request_store(request, error);
    return store && request_history_query(request, "", &query, error) &&
           request_answer_rows(request, "binaries", inventory_of_binaries(store, &query, 0, error));
}

/*
 * A profile counts in the step in which it starts, so a step that is shorter than a profile, or
 * that holds now more and now fewer windows, would show peaks that never were.
 */
static bool choose_step(Store *store, const HistoryQuery *query, int64_t shortest_ns,
                        int64_t *step_ns, GError **error)
{
    enum { MINUTE = 60, HOUR = 3600, DAY = 86400, JITTER_PERCENT = 5 };
    static const int64_t round_seconds[] = {
        1,          2,           5,           10,   20,       30,       MINUTE,   2 * MINUTE,
        5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR,
    };
    unsigned kinds =
        KIND_BIT(PROFILE_RECORDING) | KIND_BIT(PROFILE_IMPORT) | KIND_BIT(PROFILE_WINDOW);
    g_autoptr(GPtrArray) entries = store_list_profiles(store, query, kinds, USUAL_ROWS, error);
    if (!entries)
        return false;
    for (size_t i = 0; i < entries->len; i++) {
        int64_t duration_ns = ((const ProfileEntry *)entries->pdata[i])->duration_ns;
        shortest_ns = MAX(shortest_ns, duration_ns / 100 * (100 - JITTER_PERCENT));
    }
    int64_t seconds = (shortest_ns / NS_PER_SECOND / DAY + 1) * DAY;
    for (size_t i = G_N_ELEMENTS(round_seconds); i-- > 0;) {
        if (round_seconds[i] * NS_PER_SECOND >= shortest_ns)
            seconds = round_seconds[i];
    }
    *step_ns = MIN(seconds, INT64_MAX / NS_PER_SECOND / 2) * NS_PER_SECOND;
    return true;
}

static bool answer_timeline(Request *request, GError **error)
{
    HistoryQuery query;
    uint64_t steps = USUAL_STEPS;
    int64_t first_ns;
    int64_t last_ns;
    Store *store = request_store(request, error);
    if (!store || !request_history_query(request, "", &query, error) ||
        !request_number(request, "steps", MOST_STEPS, &steps, error) ||
        !history_extent(store, &first_ns, &last_ns, error))
        return false;
    int64_t span_ns =
        (query.until_ns ? query.until_ns : last_ns) - (query.since_ns ? query.since_ns : first_ns);
    int64_t step_ns;
    if (!choose_step(store, &query, span_ns / (int64_t)MAX(steps, 1), &step_ns, error))
        return false;
    g_autoptr(GPtrArray) totals = history_timeline(store, &query, &step_ns, error);
    if (!totals)
        return false;
    json_begin_object(request->json, NULL);
    json_time(request->json, "since_time", query.since_ns);
    json_time(request->json, "until_time", query.until_ns);
    json_int(request->json, "step_seconds", step_ns / NS_PER_SECOND);
    write_totals(request->json, totals);
    json_end_object(request->json);
    return true;
}

static const Route routes[] = {
    {"/api/v1/extent", false, answer_extent},
    {"/api/v1/profiles", false, answer_profiles},
    {"/api/v1/binaries", false, answer_binaries},
    {"/api/v1/timeline", false, answer_timeline},
    {0},
};
REGISTER_ROUTES(routes);
