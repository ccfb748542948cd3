#include "trace/run/campaign.h"

#include "base/clock.h"
#include "store/experiments.h"
#include "trace/inputs/inputs.h"
#include "trace/run/plan.h"
#include "trace/run/run_json.h"

typedef struct {
    const Campaign *campaign;
    Store *store;
    const Monitor *monitor;
    GArray *wanted; /* the placeholders that each input fills */
    GArray *inputs;
    Planner *planner;
    GPtrArray *stored;       /* of StoredRun; NULL unless the campaign resumes */
    GHashTable *stored_keys; /* to StoredRun */
    GPtrArray *runs;
    size_t made;
    double started;
} Progress;

static void progress_clear(Progress *progress)
{
    g_array_unref(progress->wanted);
    g_clear_pointer(&progress->inputs, g_array_unref);
    planner_free(progress->planner);
    g_clear_pointer(&progress->stored, g_ptr_array_unref);
    g_hash_table_unref(progress->stored_keys);
    g_clear_pointer(&progress->runs, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_clear)

static bool read_inputs(Progress *progress, GError **error)
{
    const Campaign *campaign = progress->campaign;
    if (!campaign->inputs_path) {
        progress->inputs = inputs_one_empty();
        return true;
    }
    GArray *wanted = progress->wanted;
    placeholders_find(campaign->command, wanted);
    placeholders_find(campaign->plain_command, wanted);
    placeholders_find(campaign->baseline_command, wanted);
    for (size_t i = wanted->len; i-- > 0;) {
        if (parameters_get(campaign->parameters, g_array_index(wanted, Parameter, i).name))
            g_array_remove_index(wanted, i);
    }
    if (wanted->len == 0)
        return fail(error, ERROR_USAGE,
                    "the command uses nothing from %s; write {NAME} where the value of the column "
                    "NAME goes",
                    campaign->inputs_path);
    InputsOptions options = {campaign->inputs_path, wanted, campaign->has_literal_inputs,
                             progress->monitor};
    progress->inputs = inputs_read(&options, error);
    return progress->inputs != NULL;
}

static bool find_stored_runs(Progress *progress, GError **error)
{
    const Campaign *campaign = progress->campaign;
    if (!progress->store || !campaign->inputs_path || campaign->repeats_stored_runs)
        return true;
    progress->stored = store_list_runs(progress->store, campaign->experiment, error);
    for (size_t i = 0; progress->stored && i < progress->stored->len; i++) {
        StoredRun *run = progress->stored->pdata[i];
        if (run->resume_key)
            g_hash_table_insert(progress->stored_keys, (void *)run->resume_key, run);
    }
    return progress->stored != NULL;
}

static void report_run(Progress *progress, const TraceRun *run)
{
    size_t done = progress->runs->len;
    size_t count = (size_t)progress->inputs->len * progress->campaign->rounds *
                   (progress->campaign->baseline_command ? 2 : 1);
    double each = (monotonic_seconds() - progress->started) / (double)++progress->made;
    if (run->failure)
        monitor_warn(progress->monitor, "run %zu of %zu (%s) failed: %s", done, count,
                     *run->input ? run->input : run->command, run->failure);
    /* The bar is only for a terminal; a log gets a line for each tenth. */
    if (progress->campaign->inputs_path && done * 10 / count != (done - 1) * 10 / count)
        monitor_stage(progress->monitor, "%zu of %zu runs", done, count);
    monitor_progress(progress->monitor, (double)done / (double)count,
                     "%zu of %zu runs, about %.0f s left", done, count,
                     each * (double)(count - done));
}

static bool execute_or_recall(Progress *progress, const Execution *execution, Plan *plan,
                              GError **error)
{
    g_autofree char *key = planner_resume_key(progress->planner, plan);
    const StoredRun *stored = g_hash_table_lookup(progress->stored_keys, key);
    if (stored) {
        TraceRun *earlier = trace_run_from_json(stored->json, error);
        if (earlier)
            g_ptr_array_add(progress->runs, earlier);
        return earlier != NULL;
    }
    if (progress->made == 0 && progress->runs->len > 0)
        monitor_note(progress->monitor, "Resuming after %u stored runs.", progress->runs->len);
    if (!trace_execute(execution, progress->monitor, plan->run, error))
        return false;
    g_autofree char *json = progress->store ? trace_run_to_json(plan->run) : NULL;
    if (json && !store_add_run(progress->store, progress->campaign->experiment,
                               progress->stored ? key : NULL, json, error))
        return false;
    g_ptr_array_add(progress->runs, plan->run);
    report_run(progress, g_steal_pointer(&plan->run));
    return true;
}

typedef struct {
    size_t input;
    unsigned round;
} Turn;

static bool carry_out(Progress *progress, Turn turn, Plan *plan, GError **error)
{
    const Campaign *campaign = progress->campaign;
    Execution execution = {
        .plain = campaign->is_traced_only ? NULL : plan->plain,
        .traced = campaign->is_plain_only ? NULL : plan->command,
        .uftrace_flags = plan->flags,
        .is_traced_first = (turn.round + turn.input) % 2 == 0,
        .directory = campaign->directory,
        .time_limit = campaign->time_limit,
        .core = campaign->core,
        .failure_pattern = campaign->failure_pattern,
        .output_fd = campaign->output_fd,
    };
    plan->run->round = turn.round;
    return execute_or_recall(progress, &execution, plan, error);
}

static bool take_turn(Progress *progress, Turn turn, GError **error)
{
    const GArray *parameters = g_array_index(progress->inputs, InputRow, turn.input).parameters;
    g_auto(Plan) new = {0};
    if (!planner_plan(progress->planner, parameters, false, &new, error))
        return false;
    if (!progress->campaign->baseline_command)
        return carry_out(progress, turn, &new, error);
    g_auto(Plan) old = {0};
    if (!planner_plan(progress->planner, parameters, true, &old, error))
        return false;
    planner_pair(progress->planner, &old, &new);
    /* Out of step with the order of plain and traced, so that all four orders occur alike. */
    bool is_old_first = (turn.round + turn.input) / 2 % 2 == 0;
    return carry_out(progress, turn, is_old_first ? &old : &new, error) &&
           carry_out(progress, turn, is_old_first ? &new : &old, error);
}

GPtrArray *campaign_run(const Campaign *campaign, Store *store, const Monitor *monitor,
                        GError **error)
{
    g_autofree char *uftrace = g_find_program_in_path("uftrace");
    if (!uftrace && !campaign->is_plain_only) {
        set_error(error, ERROR_NOT_FOUND,
                  "uftrace is not on PATH; install it, or give --plain-only");
        return NULL;
    }
    g_auto(Progress) progress = {
        .campaign = campaign,
        .store = store,
        .monitor = monitor,
        .wanted = parameters_new(),
        .stored_keys = g_hash_table_new(g_str_hash, g_str_equal),
        .runs = g_ptr_array_new_with_free_func((GDestroyNotify)trace_run_free),
        .started = monotonic_seconds(),
    };
    progress.planner = planner_new(campaign, progress.wanted, monitor);
    if (!read_inputs(&progress, error) || !find_stored_runs(&progress, error))
        return NULL;
    for (unsigned round = 1; round <= campaign->rounds; round++) {
        for (size_t index = 0; index < progress.inputs->len; index++) {
            if (!take_turn(&progress, (Turn){index, round}, error))
                return NULL;
        }
    }
    if (progress.made == 0)
        monitor_note(monitor, "All %u runs were stored already; --again repeats them.",
                     progress.runs->len);
    return g_steal_pointer(&progress.runs);
}
