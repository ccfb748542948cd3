/* The routes that tell what the optimizer tried, and what became of it. */
#include "store/attempts.h"
#include "store/standing.h"
#include "web/route.h"

enum { USUAL_ROWS = 200, MOST_ROWS = 10000 };

static void write_id(Json *json, const char *key, int64_t id)
{
    if (id)
        json_int(json, key, id);
    else
        json_null(json, key);
}

static void write_attempt(Json *json, const void *item)
{
    const Attempt *attempt = item;
    json_int(json, "id", attempt->id);
    json_time(json, "time_ms", attempt->time_ns);
    json_string(json, "host", attempt->host);
    json_string(json, "binary", attempt->path);
    json_string(json, "verdict", attempt->verdict);
    json_string(json, "reason", attempt->reason);
    json_string(json, "profile", attempt->profile_source);
    write_id(json, "profile_id", attempt->profile_id);
    json_double(json, "speedup", attempt->speedup);
    json_double(json, "speedup_low", attempt->speedup_low);
    json_double(json, "speedup_high", attempt->speedup_high);
    json_string(json, "timing", attempt->timing);
    json_string(json, "original_hash", attempt->original_hash);
    json_string(json, "candidate_hash", attempt->candidate_hash);
    json_string(json, "bolt_version", attempt->bolt_version);
    json_string(json, "bolt_flags", attempt->bolt_flags);
}

static void write_event(Json *json, const void *item)
{
    const DeploymentEvent *event = item;
    json_time(json, "time_ms", event->time_ns);
    json_string(json, "host", event->host);
    json_string(json, "binary", event->path);
    json_string(json, "action", event->action);
    write_id(json, "attempt_id", event->attempt_id);
    json_string(json, "candidate_hash", event->candidate_hash);
    json_string(json, "reason", event->reason);
}

static void write_standing(Json *json, const void *item)
{
    const Standing *standing = item;
    json_time(json, "time_ms", standing->time_ns);
    json_string(json, "host", standing->host);
    json_string(json, "binary", standing->path);
    json_string(json, "build_id", standing->build_id);
    json_string(json, "state", standing->state);
    json_string(json, "reason", standing->reason);
    write_id(json, "attempt_id", standing->attempt_id);
}

/* Takes the list, which is NULL after a failure. */
static bool write_list(Json *json, const char *key, GPtrArray *list,
                       void (*write_members)(Json *json, const void *item))
{
    if (!list)
        return false;
    json_begin_object(json, NULL);
    json_begin_array(json, key);
    for (size_t i = 0; i < list->len; i++) {
        json_begin_object(json, NULL);
        write_members(json, list->pdata[i]);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    g_ptr_array_unref(list);
    return true;
}

static bool answer_attempts(Request *request, GError **error)
{
    uint64_t limit = USUAL_ROWS;
    Store *store = request_store(request, error);
    if (!store || !request_number(request, "limit", MOST_ROWS, &limit, error))
        return false;
    AttemptQuery query = {
        .host = request_text(request, "host"),
        .path = request_text(request, "binary"),
        .limit = limit ? limit : MOST_ROWS,
    };
    return write_list(request->json, "attempts", store_find_attempts(store, &query, error),
                      write_attempt);
}

static bool answer_deployments(Request *request, GError **error)
{
    uint64_t limit = USUAL_ROWS;
    Store *store = request_store(request, error);
    if (!store || !request_number(request, "limit", MOST_ROWS, &limit, error))
        return false;
    GPtrArray *events =
        store_list_events(store, request_text(request, "host"), request_text(request, "binary"),
                          limit ? limit : MOST_ROWS, error);
    return write_list(request->json, "deployments", events, write_event);
}

static bool answer_standings(Request *request, GError **error)
{
    Store *store = request_store(request, error);
    if (!store)
        return false;
    GPtrArray *standings = store_list_standings(store, request_text(request, "host"),
                                                request_text(request, "binary"), error);
    return write_list(request->json, "standings", standings, write_standing);
}

static bool answer_attempt(Request *request, GError **error)
{
    uint64_t id = 0;
    Store *store = request_store(request, error);
    if (!store || !request_number(request, "id", INT64_MAX, &id, error))
        return false;
    g_autoptr(Attempt) attempt = store_get_attempt(store, (int64_t)id, error);
    if (!attempt)
        return false;
    Json *json = request->json;
    json_begin_object(json, NULL);
    write_attempt(json, attempt);
    json_begin_array(json, "pairs");
    for (size_t i = 0; i < attempt->pair_count; i++) {
        json_begin_object(json, NULL);
        json_double(json, "original", attempt->pairs[i].original);
        json_double(json, "candidate", attempt->pairs[i].candidate);
        json_end_object(json);
    }
    json_end_array(json);
    json_string(json, "test_output", attempt->test_output);
    json_string(json, "bolt_log", attempt->bolt_log);
    json_string(json, "dyno_stats", attempt->dyno_stats);
    json_end_object(json);
    return true;
}

static const Route routes[] = {
    {"/api/v1/attempts", false, answer_attempts},
    {"/api/v1/attempt", false, answer_attempt},
    {"/api/v1/deployments", false, answer_deployments},
    {"/api/v1/standings", false, answer_standings},
    {0},
};
REGISTER_ROUTES(routes);
