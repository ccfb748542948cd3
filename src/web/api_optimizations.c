/* The routes that tell what the optimizer tried, and what became of it. */
#include "store/binary_status.h"
#include "store/deployment_log.h"
#include "views/attempts.h"
#include "views/remote_status.h"
#include "views/status.h"
#include "web/route.h"

enum { USUAL_ROWS = 200 };

static Table *deployments_table(const GPtrArray *events)
{
    Table *table = table_new((const Column[]){{"time"},
                                              {"host"},
                                              {"binary"},
                                              {"action"},
                                              {"attempt_id"},
                                              {"candidate_hash"},
                                              {"reason"},
                                              {0}});
    for (size_t i = 0; i < events->len; i++) {
        const DeploymentEvent *event = events->pdata[i];
        table_add_time(table, event->time_ns);
        table_add_text(table, event->host);
        table_add_text(table, event->path);
        table_add_text(table, event->action);
        table_add_id(table, event->attempt_id);
        table_add_text(table, event->candidate_hash);
        table_add_text(table, event->reason);
    }
    return table;
}

static Table *statuses_table(const GPtrArray *statuses)
{
    Table *table = table_new((const Column[]){
        {"time"}, {"host"}, {"binary"}, {"build_id"}, {"state"}, {"reason"}, {"attempt_id"}, {0}});
    for (size_t i = 0; i < statuses->len; i++) {
        const BinaryStatus *status = statuses->pdata[i];
        table_add_time(table, status->time_ns);
        table_add_text(table, status->host);
        table_add_text(table, status->path);
        table_add_text(table, status->build_id);
        table_add_text(table, status->state);
        table_add_text(table, status->reason);
        table_add_id(table, status->attempt_id);
    }
    return table;
}

static bool answer_attempts(Request *request, GError **error)
{
    uint64_t limit = USUAL_ROWS;
    Store *store = request_store(request, error);
    if (!store || !request_limit(request, MOST_ROWS, &limit, error))
        return false;
    AttemptQuery query = {
        .host = request_text(request, "host"),
        .path = request_text(request, "binary"),
        .set_key = request_text(request, "set"),
        .limit = limit,
    };
    g_autoptr(GPtrArray) attempts = store_find_attempts(store, &query, error);
    return attempts &&
           request_answer_rows(request, "attempts",
                               attempts_table((const Attempt **)attempts->pdata, attempts->len));
}

static bool answer_deployments(Request *request, GError **error)
{
    uint64_t limit = USUAL_ROWS;
    Store *store = request_store(request, error);
    if (!store || !request_limit(request, MOST_ROWS, &limit, error))
        return false;
    g_autoptr(GPtrArray) events = store_list_events(store, request_text(request, "host"),
                                                    request_text(request, "binary"), limit, error);
    return events && request_answer_rows(request, "deployments", deployments_table(events));
}

static bool answer_binary_statuses(Request *request, GError **error)
{
    Store *store = request_store(request, error);
    if (!store)
        return false;
    g_autoptr(GPtrArray) statuses = store_list_binary_statuses(
        store, request_text(request, "host"), request_text(request, "binary"), error);
    return statuses && request_answer_rows(request, "standings", statuses_table(statuses));
}

/* Without rows if the request is about another host. */
static Table *own_status_table(Request *request, GError **error)
{
    const char *host = request_text(request, "host");
    bool is_wanted = !host || g_str_equal(host, g_get_host_name());
    g_autoptr(GPtrArray) binaries =
        is_wanted ? status_gather_read_only(request->site->options.store, &request->monitor, error)
                  : g_ptr_array_new();
    return binaries ? status_table(binaries) : NULL;
}

static bool answer_status(Request *request, GError **error)
{
    Store *store = request_store(request, error);
    g_autoptr(WarningLog) log = warning_log_new(&request->monitor);
    g_autoptr(Table) own = store ? own_status_table(request, error) : NULL;
    g_autoptr(Table) others =
        own ? remote_status_table(store, request_text(request, "host"), error) : NULL;
    if (!others)
        return false;
    json_begin_object(request->json, NULL);
    json_string(request->json, "host", g_get_host_name());
    table_write_json(own, request->json, "binaries");
    table_write_json(others, request->json, "other_hosts");
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    warning_log_copy(log, 0, warnings);
    json_strings(request->json, "warnings", warnings);
    json_end_object(request->json);
    return true;
}

static bool answer_attempt(Request *request, GError **error)
{
    if (!request_text(request, "id"))
        return fail(error, ERROR_USAGE, "give the attempt's id");
    uint64_t id = 0;
    Store *store = request_store(request, error);
    if (!store || !request_number(request, "id", INT64_MAX, &id, error))
        return false;
    g_autoptr(Attempt) attempt = store_get_attempt(store, (int64_t)id, error);
    if (attempt)
        attempt_write_json(attempt, request->json);
    return attempt != NULL;
}

static const Route routes[] = {
    {"/api/v1/attempts", false, answer_attempts},
    {"/api/v1/attempt", false, answer_attempt},
    {"/api/v1/deployments", false, answer_deployments},
    {"/api/v1/status", false, answer_status},
    {"/api/v1/standings", false, answer_binary_statuses},
    {0},
};
REGISTER_ROUTES(routes);
