#include "trace/select/observations.h"

#include "base/clock.h"
#include "stats/series.h"
#include "trace/select/typical.h"

#include <math.h>

/* Assumed for a trace whose calls are too few to stand out from the noise of its run time. */
static const double USUAL_CALL_SECONDS = 250e-9;
static const double LEAST_CALL_SECONDS = 50e-9;
/* A call that comes rarely finds the tracer's code and data cold, and evicts the program's. */
static const double COLD_CALL_FACTOR = 3;

static void clear_column(void *column)
{
    g_free(((FunctionColumn *)column)->calls);
    g_free(((FunctionColumn *)column)->seconds);
}

void observations_free(Observations *observations)
{
    g_ptr_array_unref(observations->inputs);
    g_free(observations->plain_seconds);
    g_free(observations->fastest_seconds);
    g_array_unref(observations->functions);
    g_free(observations);
}

static const TraceRun *latest_full_trace(const GPtrArray *runs)
{
    for (size_t i = runs->len; i-- > 0;) {
        const TraceRun *run = runs->pdata[i];
        if (!run->failure && run->tracing && !run->selection && !run->is_baseline)
            return run;
    }
    return NULL;
}

static void add_rows(Observations *observations, const GPtrArray *runs, const char *tracing)
{
    g_autoptr(GPtrArray) groups = runs_by_input(runs);
    g_autofree double *typical = typical_seconds(groups, TIME_PLAIN);
    observations->plain_seconds = g_new0(double, groups->len + 1);
    observations->fastest_seconds = g_new0(double, groups->len + 1);
    for (size_t i = 0; i < groups->len; i++) {
        g_autoptr(GPtrArray) traced = runs_traced_with(groups->pdata[i], tracing);
        if (traced->len == 0 || isnan(typical[i]))
            continue;
        size_t row = observations->rows++;
        observations->plain_seconds[row] = typical[i];
        observations->fastest_seconds[row] = runs_time(groups->pdata[i], TIME_PLAIN, 0);
        g_ptr_array_add(observations->inputs, g_steal_pointer(&traced));
    }
}

/* A total includes time that other processes took, so the least is the truest. */
static double least_total_seconds(const GPtrArray *runs, const char *name)
{
    double least = INFINITY;
    for (size_t i = 0; i < runs->len; i++)
        least = fmin(least, run_figure(runs->pdata[i], name, FIGURE_TOTAL));
    return least / NS_PER_SECOND;
}

static void add_column(Observations *observations, const GPtrArray *traced, const char *name)
{
    const CallFigures *figures = NULL;
    for (size_t i = 0; !figures; i++)
        figures = trace_run_function(traced->pdata[i], name);
    /* A name such as <7f3a...> stands for an address without a symbol. */
    if (figures->is_library_call || *name == '<' || strpbrk(name, ";@"))
        return;
    FunctionColumn column = {name, figures->binary, g_new0(double, observations->rows + 1),
                             g_new0(double, observations->rows + 1)};
    for (size_t row = 0; row < observations->rows; row++) {
        const GPtrArray *runs = observations->inputs->pdata[row];
        column.calls[row] = runs_figure(runs, name, FIGURE_CALLS);
        column.seconds[row] = least_total_seconds(runs, name);
    }
    g_array_append_val(observations->functions, column);
}

static double count_calls(const TraceRun *run)
{
    double calls = 0;
    for (size_t i = 0; i < run->functions->len; i++)
        calls += (double)g_array_index(run->functions, CallFigures, i).calls;
    return calls;
}

/* The shortest of the runs, without start-up and, if uftrace saw it, time taken by others. */
static double undisturbed_span(const GPtrArray *runs)
{
    double shortest = runs_time(runs, TIME_SPAN, 0);
    for (size_t i = 0; i < runs->len; i++)
        shortest = fmin(shortest, run_own_seconds(runs->pdata[i]));
    return shortest;
}

static void measure_costs(Observations *observations)
{
    g_autoptr(GArray) per_call = series_new();
    g_autoptr(GArray) startup = series_new();
    g_autoptr(GArray) overhead = series_new();
    for (size_t row = 0; row < observations->rows; row++) {
        const GPtrArray *runs = observations->inputs->pdata[row];
        double calls = count_calls(first_run(runs));
        double plain = observations->fastest_seconds[row];
        double span = runs_time(runs, TIME_SPAN, 0);
        double traced = runs_time(runs, TIME_TRACED, 0);
        observations->all_calls += calls;
        series_add(overhead, 100 * (traced / plain - 1));
        if (!isnan(span))
            series_add(startup, MAX(traced - span, 0));
        if (calls * USUAL_CALL_SECONDS > plain / 2)
            series_add(per_call, MAX((undisturbed_span(runs) - plain) / calls, LEAST_CALL_SECONDS));
    }
    observations->call_seconds =
        COLD_CALL_FACTOR * (per_call->len ? series_median(per_call) : USUAL_CALL_SECONDS);
    observations->startup_seconds = series_quantile(startup, 0);
    observations->overhead_percent = series_median(overhead);
}

Observations *observations_new(const GPtrArray *runs, GError **error)
{
    const TraceRun *latest = latest_full_trace(runs);
    if (!latest) {
        set_error(error, ERROR_NOT_FOUND, "no run that succeeded was traced without a selection");
        return NULL;
    }
    g_autoptr(GPtrArray) of_build = runs_of_build(runs, &latest->build);
    g_autoptr(GPtrArray) traced = runs_traced_with(of_build, latest->tracing);
    g_autoptr(GPtrArray) names = runs_function_names(traced);
    Observations *observations = g_new0(Observations, 1);
    observations->inputs = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    observations->functions = g_array_new(FALSE, FALSE, sizeof(FunctionColumn));
    g_array_set_clear_func(observations->functions, clear_column);
    add_rows(observations, of_build, latest->tracing);
    for (size_t i = 0; i < names->len; i++)
        add_column(observations, traced, names->pdata[i]);
    measure_costs(observations);
    return observations;
}
