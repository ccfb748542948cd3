#include "measure/trace/shifts.h"

#include "base/clock.h"
#include "stats/series.h"

#include <math.h>

/* Until the runs show otherwise, a function follows the pace one to one. In squared log units. */
static const double PRIOR_WEIGHT = 0.05;
/* A function's say in the pace is this power of its time: long ones are steadier, but are few. */
static const double VOTE_POWER = 0.25;
/*
 * A machine's state favours some functions over others for a whole campaign, which no rank test
 * can tell from a change. So a shift must also exceed these multiples of the difference between
 * repeated runs and of the change of pace.
 */
static const double SCATTER_MARGIN = 1.5;
static const double PACE_MARGIN = 0.2;

typedef struct {
    const GArray *strata;
    ShiftKind kind;
    double pace_change; /* the typical distance between the two builds' paces */
    GHashTable *paces;  /* by run: the log of how slow the machine was, against the run's stratum */
} Search;

static double log_time(const TraceRun *run, const char *name, ShiftKind kind)
{
    double time = run_figure(run, name, kind.figure) + MOVED_TIME_FLOOR;
    return log(kind.is_per_call ? time / MAX(run_figure(run, name, FIGURE_CALLS), 1) : time);
}

static const TraceRun *stratum_run(const Stratum *stratum, size_t index)
{
    size_t old_count = stratum->old_runs->len;
    return index < old_count ? stratum->old_runs->pdata[index]
                             : stratum->new_runs->pdata[index - old_count];
}

/* Adds to each run's votes how far its value is from the mean of `values`. */
static void add_votes(GPtrArray *votes, GArray *weights, const double *values, double nanoseconds)
{
    double mean = 0;
    for (size_t i = 0; i < votes->len; i++)
        mean += values[i] / votes->len;
    if (!isfinite(mean))
        return;
    series_add(weights, pow(nanoseconds, VOTE_POWER));
    for (size_t i = 0; i < votes->len; i++)
        series_add(votes->pdata[i], values[i] - mean);
}

/* A run's pace is the median over its functions and the probe, which a few changes do not move. */
static void find_paces(Search *search, const Stratum *stratum, const GPtrArray *names)
{
    size_t count = stratum->old_runs->len + stratum->new_runs->len;
    g_autofree double *values = g_new0(double, count);
    g_autoptr(GPtrArray) votes = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < count; i++) {
        g_ptr_array_add(votes, series_new());
        values[i] = log(stratum_run(stratum, i)->traced_probe_seconds);
    }
    g_autoptr(GArray) weights = series_new();
    add_votes(votes, weights, values, MOVED_LEAST_TIME);
    for (size_t n = 0; n < names->len; n++) {
        const char *name = names->pdata[n];
        double time = runs_figure(stratum->old_runs, name, FIGURE_OWN);
        if (time < MOVED_LEAST_TIME ||
            runs_figure(stratum->new_runs, name, FIGURE_OWN) < MOVED_LEAST_TIME)
            continue;
        for (size_t i = 0; i < count; i++)
            values[i] = log_time(stratum_run(stratum, i), name, search->kind);
        add_votes(votes, weights, values, time);
    }
    for (size_t i = 0; i < count; i++) {
        double pace = series_weighted_median(votes->pdata[i], weights);
        pace = isnan(pace) ? 0 : pace;
        g_hash_table_insert(search->paces, (void *)stratum_run(stratum, i),
                            g_memdup2(&pace, sizeof pace));
    }
}

static double pace_of(const Search *search, const TraceRun *run)
{
    const double *pace = g_hash_table_lookup(search->paces, run);
    return pace ? *pace : 0;
}

static double median_pace(const Search *search, const GPtrArray *runs)
{
    g_autoptr(GArray) paces = series_new();
    for (size_t i = 0; i < runs->len; i++)
        series_add(paces, pace_of(search, runs->pdata[i]));
    return series_median(paces);
}

static double find_pace_change(const Search *search)
{
    g_autoptr(GArray) changes = series_new();
    for (size_t i = 0; i < search->strata->len; i++) {
        const Stratum *stratum = &g_array_index(search->strata, Stratum, i);
        series_add(changes,
                   median_pace(search, stratum->new_runs) - median_pace(search, stratum->old_runs));
    }
    return fabs(series_median(changes));
}

static void add_covariation(Covariation *sum, const Search *search, const GPtrArray *runs,
                            const char *name)
{
    if (runs_figure(runs, name, FIGURE_OWN) < MOVED_LEAST_TIME)
        return;
    double mean = 0;
    for (size_t i = 0; i < runs->len; i++)
        mean += pace_of(search, runs->pdata[i]) / runs->len;
    for (size_t i = 0; i < runs->len; i++) {
        double pace = pace_of(search, runs->pdata[i]) - mean;
        sum->products += pace * log_time(runs->pdata[i], name, search->kind);
        sum->squares += pace * pace;
    }
}

/* How strongly the function follows the pace, among runs of one build on one input. */
static double sensitivity(const Search *search, const char *name)
{
    Covariation sum = {PRIOR_WEIGHT, PRIOR_WEIGHT};
    for (size_t i = 0; i < search->strata->len; i++) {
        const Stratum *stratum = &g_array_index(search->strata, Stratum, i);
        add_covariation(&sum, search, stratum->old_runs, name);
        add_covariation(&sum, search, stratum->new_runs, name);
    }
    return sum.products / sum.squares;
}

static GArray *adjusted_times(const Search *search, const GPtrArray *runs, const char *name,
                              double slope)
{
    GArray *values = series_new();
    for (size_t i = 0; i < runs->len; i++)
        series_add(values, log_time(runs->pdata[i], name, search->kind) -
                               slope * pace_of(search, runs->pdata[i]));
    return values;
}

static void add_differences(GArray *differences, const GArray *values)
{
    for (size_t i = 1; i < values->len; i++)
        series_add(differences,
                   fabs(g_array_index(values, double, i) - g_array_index(values, double, i - 1)));
}

static bool is_beyond_bias(const Search *search, GArray *shifts, GArray *differences)
{
    /* Without repeated runs, the shifts on different inputs show the scatter. */
    if (differences->len == 0)
        add_differences(differences, shifts);
    return fabs(series_median(shifts)) >
           SCATTER_MARGIN * series_median(differences) + PACE_MARGIN * search->pace_change;
}

/* Its `run_percent` is left in nanoseconds. */
static MovedFunction test_function(const Search *search, const char *name)
{
    double slope = search->kind.is_against_pace ? sensitivity(search, name) : 0;
    RankTest test = {0};
    g_autoptr(GArray) shifts = series_new();
    g_autoptr(GArray) differences = series_new();
    double old_sum = 0;
    double added = 0;
    double old_calls = 0;
    double new_calls = 0;
    for (size_t i = 0; i < search->strata->len; i++) {
        const Stratum *stratum = &g_array_index(search->strata, Stratum, i);
        double old_time = runs_figure(stratum->old_runs, name, search->kind.figure);
        double new_time = runs_figure(stratum->new_runs, name, search->kind.figure);
        old_calls += runs_figure(stratum->old_runs, name, FIGURE_CALLS);
        new_calls += runs_figure(stratum->new_runs, name, FIGURE_CALLS);
        if (MAX(old_time, new_time) < MOVED_LEAST_TIME)
            continue;
        g_autoptr(GArray) old_values = adjusted_times(search, stratum->old_runs, name, slope);
        g_autoptr(GArray) new_values = adjusted_times(search, stratum->new_runs, name, slope);
        rank_test_add(&test, old_values, new_values);
        add_differences(differences, old_values);
        add_differences(differences, new_values);
        double shift = series_median(new_values) - series_median(old_values);
        series_add(shifts, shift);
        old_sum += old_time;
        added += (old_time + MOVED_TIME_FLOOR) * expm1(shift);
    }
    RankResult result = rank_test_result(&test);
    double p_value = added > 0 ? result.p_larger : result.p_smaller;
    bool is_doubtful = search->kind.is_against_pace && !is_beyond_bias(search, shifts, differences);
    return (MovedFunction){
        .name = name,
        .change_percent = 100 * added / old_sum,
        .run_percent = added,
        .calls_change_percent = search->kind.is_per_call ? NAN : 100 * (new_calls / old_calls - 1),
        .p_value = is_doubtful ? fmax(p_value, 0.5) : p_value,
        .delta = result.delta,
    };
}

static double old_run_nanoseconds(const Search *search)
{
    double seconds = 0;
    for (size_t i = 0; i < search->strata->len; i++) {
        const GPtrArray *runs = g_array_index(search->strata, Stratum, i).old_runs;
        double plain = runs_time(runs, TIME_PLAIN, 0.5);
        double span = runs_time(runs, TIME_SPAN, 0.5);
        seconds += search->kind.figure == FIGURE_TOTAL && !isnan(plain) ? plain : fmax(plain, span);
    }
    return seconds * NS_PER_SECOND;
}

GArray *shifts_find(const GArray *strata, const GPtrArray *names, ShiftKind kind,
                    double significance)
{
    g_autoptr(GHashTable) paces = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Search search = {strata, kind, .paces = paces};
    for (size_t i = 0; i < strata->len && kind.is_against_pace; i++)
        find_paces(&search, &g_array_index(strata, Stratum, i), names);
    search.pace_change = find_pace_change(&search);

    double whole = old_run_nanoseconds(&search);
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(MovedFunction));
    for (size_t i = 0; i < names->len; i++) {
        MovedFunction function = test_function(&search, names->pdata[i]);
        function.run_percent *= 100 / whole;
        if (function.p_value < 1)
            g_array_append_val(functions, function);
    }
    moved_keep_significant(functions, significance);
    return functions;
}
