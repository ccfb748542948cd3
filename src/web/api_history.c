/* The routes of the overview: what the store holds, and where its time went. */
#include "base/clock.h"
#include "views/hottest.h"
#include "views/inventory.h"
#include "views/timeline.h"
#include "web/route.h"

enum { USUAL_STEPS = 180, MOST_STEPS = 2000, USUAL_ROWS = 200, USUAL_BINARIES = 20 };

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

static bool answer_binaries(Request *request, GError **error)
{
    HistoryQuery query;
    Store *store = request_store(request, error);
    return store && request_history_query(request, "", &query, error) &&
           request_answer_rows(request, "binaries", inventory_of_binaries(store, &query, 0, error));
}

static bool answer_hottest(Request *request, GError **error)
{
    HistoryQuery query;
    uint64_t limit = USUAL_BINARIES;
    Store *store = request_store(request, error);
    return store && request_history_query(request, "", &query, error) &&
           request_limit(request, MOST_ROWS, &limit, error) &&
           hottest_write_json(store, &query, request_text(request, "event"), limit, request->json,
                              error);
}

static bool answer_timeline(Request *request, GError **error)
{
    HistoryQuery query;
    uint64_t steps = USUAL_STEPS;
    Store *store = request_store(request, error);
    if (!store || !request_history_query(request, "", &query, error) ||
        !request_number(request, "steps", MOST_STEPS, &steps, error))
        return false;
    g_autoptr(Timeline) timeline = timeline_new(store, &query, steps, error);
    if (!timeline)
        return false;
    json_begin_object(request->json, NULL);
    json_time(request->json, "since_time", query.since_ns);
    json_time(request->json, "until_time", query.until_ns);
    json_int(request->json, "step_seconds", timeline->step_ns / NS_PER_SECOND);
    table_write_json(timeline->rows, request->json, "rows");
    json_end_object(request->json);
    return true;
}

static const Route routes[] = {
    {"/api/v1/extent", false, answer_extent},     {"/api/v1/profiles", false, answer_profiles},
    {"/api/v1/binaries", false, answer_binaries}, {"/api/v1/hottest", false, answer_hottest},
    {"/api/v1/timeline", false, answer_timeline}, {0},
};
REGISTER_ROUTES(routes);
