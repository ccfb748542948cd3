/* The routes of trace experiments. */
#include "store/experiments.h"
#include "views/experiment.h"
#include "web/route.h"

enum { USUAL_FUNCTIONS = 30 };

static bool answer_experiments(Request *request, GError **error)
{
    Store *store = request_store(request, error);
    g_autoptr(GPtrArray) entries = store ? store_list_experiments(store, error) : NULL;
    return entries && request_answer_rows(request, "experiments", experiments_table(entries));
}

static bool answer_experiment(Request *request, GError **error)
{
    const char *name = request_text(request, "name");
    uint64_t limit = USUAL_FUNCTIONS;
    uint64_t build = LATEST_BUILD;
    if (!name)
        return fail(error, ERROR_USAGE, "give the experiment's name");
    Store *store = request_store(request, error);
    if (!store || !request_limit(request, MOST_ROWS, &limit, error) ||
        !request_number(request, "build", UINT32_MAX, &build, error))
        return false;
    g_autoptr(GPtrArray) runs = experiment_load(store, name, error);
    if (!runs)
        return false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Selection) selection = selection_load(store, name, &cause);
    if (!selection && !error_is(cause, ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    return experiment_write_json(runs, selection, build, limit, request->json, error);
}

static const Route routes[] = {
    {"/api/v1/experiments", false, answer_experiments},
    {"/api/v1/experiment", false, answer_experiment},
    {0},
};
REGISTER_ROUTES(routes);
