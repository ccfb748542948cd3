#include "trace/run/experiment.h"

#include "base/clock.h"
#include "base/order.h"
#include "stats/series.h"
#include "store/experiments.h"
#include "trace/run/run_json.h"

#include <math.h>

GPtrArray *experiment_load(Store *store, const char *name, GError **error)
{
    g_autoptr(GPtrArray) stored = store_list_runs(store, name, error);
    if (!stored)
        return NULL;
    if (stored->len == 0) {
        set_error(error, ERROR_NOT_FOUND,
                  "%s has no experiment '%s'; 'perfsmith trace list' shows those that it has",
                  store_name(store), name);
        return NULL;
    }
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)trace_run_free);
    for (size_t i = 0; i < stored->len; i++) {
        const StoredRun *record = stored->pdata[i];
        TraceRun *run = trace_run_from_json(record->json, error);
        if (!run) {
            g_prefix_error(error, "experiment '%s': ", name);
            return NULL;
        }
        run->id = record->id;
        g_ptr_array_add(runs, run);
    }
    return g_steal_pointer(&runs);
}

bool build_filter_takes(const BuildFilter *filter, const TraceRun *run)
{
    return (!filter->type || g_strcmp0(filter->type, run->build.type) == 0) &&
           (!filter->range || g_strcmp0(filter->range, run->build.range) == 0);
}

const TraceRun *runs_latest(const GPtrArray *runs, const BuildFilter *filter)
{
    for (size_t i = runs->len; i-- > 0;) {
        const TraceRun *run = runs->pdata[i];
        if (!run->is_baseline && build_filter_takes(filter, run))
            return run;
    }
    return NULL;
}

GPtrArray *runs_of_build(const GPtrArray *runs, const TraceBuild *build)
{
    GPtrArray *chosen = g_ptr_array_new();
    for (size_t i = 0; i < runs->len; i++) {
        TraceRun *run = runs->pdata[i];
        if (!run->failure && trace_build_equal(&run->build, build))
            g_ptr_array_add(chosen, run);
    }
    return chosen;
}

GPtrArray *runs_by_input(const GPtrArray *runs)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_input = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < runs->len; i++) {
        TraceRun *run = runs->pdata[i];
        if (run->failure)
            continue;
        GPtrArray *group = g_hash_table_lookup(by_input, run->input);
        if (!group) {
            group = g_ptr_array_new();
            g_ptr_array_add(groups, group);
            g_hash_table_insert(by_input, (void *)run->input, group);
        }
        g_ptr_array_add(group, run);
    }
    return groups;
}

GPtrArray *runs_traced_with(const GPtrArray *runs, const char *tracing)
{
    GPtrArray *chosen = g_ptr_array_new();
    for (size_t i = 0; i < runs->len; i++) {
        TraceRun *run = runs->pdata[i];
        if (!run->failure && run->tracing && g_strcmp0(run->tracing, tracing) == 0)
            g_ptr_array_add(chosen, run);
    }
    return chosen;
}

bool runs_have_segments(const GPtrArray *runs)
{
    for (size_t i = 0; i < runs->len; i++) {
        if (((const TraceRun *)runs->pdata[i])->segments->len == 0)
            return false;
    }
    return true;
}

GPtrArray *runs_function_names(const GPtrArray *runs)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        for (size_t j = 0; j < run->functions->len && !run->failure; j++) {
            char *name = (char *)g_array_index(run->functions, CallFigures, j).name;
            if (g_hash_table_add(seen, name))
                g_ptr_array_add(names, name);
        }
    }
    g_ptr_array_sort(names, compare_strings);
    return names;
}

double run_time(const TraceRun *run, RunTime which)
{
    const double times[] = {
        [TIME_PLAIN] = run->plain_seconds,
        [TIME_TRACED] = run->traced_seconds,
        [TIME_SPAN] = run->span_seconds,
        [TIME_PROBE] = isnan(run->probe_seconds) ? run->traced_probe_seconds : run->probe_seconds,
    };
    return times[which];
}

double run_probe(const TraceRun *run, RunTime which)
{
    return which == TIME_PLAIN ? run->probe_seconds : run->traced_probe_seconds;
}

GArray *runs_log_probes(const GPtrArray *runs, RunTime which)
{
    GArray *probes = series_new();
    for (size_t i = 0; i < runs->len; i++)
        series_add(probes, log(run_probe(runs->pdata[i], which)));
    return probes;
}

double runs_time(const GPtrArray *runs, RunTime which, double fraction)
{
    g_autoptr(GArray) times = series_new();
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        if (!run->failure && run_time(run, which) > 0)
            series_add(times, run_time(run, which));
    }
    return series_quantile(times, fraction);
}

double run_figure(const TraceRun *run, const char *function, Figure which)
{
    const CallFigures *figures = trace_run_function(run, function);
    if (!figures)
        return 0;
    const uint64_t values[] = {
        [FIGURE_CALLS] = figures->calls,     [FIGURE_SELF] = figures->self,
        [FIGURE_WAITING] = figures->waiting, [FIGURE_OWN] = figures->self + figures->waiting,
        [FIGURE_TOTAL] = figures->total,
    };
    return (double)values[which];
}

double run_own_seconds(const TraceRun *run)
{
    double seconds = 0;
    for (size_t i = 0; i < run->functions->len; i++) {
        const CallFigures *function = &g_array_index(run->functions, CallFigures, i);
        seconds += (double)(function->self + function->waiting) / NS_PER_SECOND;
    }
    return seconds;
}

double runs_figure(const GPtrArray *runs, const char *function, Figure which)
{
    g_autoptr(GArray) values = series_new();
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        if (!run->failure && run->tracing)
            series_add(values, run_figure(run, function, which));
    }
    return series_median(values);
}

double runs_crowding(const GPtrArray *runs, double fraction)
{
    g_autoptr(GArray) delays = series_new();
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        double delay = log(run->span_seconds / run_own_seconds(run));
        if (isfinite(delay))
            series_add(delays, fmax(delay, 0));
    }
    return series_quantile(delays, fraction);
}
