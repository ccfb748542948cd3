#include "measure/trace/shifts.h"

#include "base/clock.h"
#include "measure/trace/pace.h"
#include "stats/series.h"

#include <math.h>

/* Until the runs show otherwise, a function follows the pace one to one. In squared log units. */
static const double PRIOR_WEIGHT = 0.05;
/*
 * A machine's state favours some functions over others for a whole campaign, which no rank test
 * can tell from a change. So a shift must also exceed these multiples of the difference between
 * repeated runs and of the gap between the paces.
 */
static const double SCATTER_MARGIN = 0.7;
static const double PACE_MARGIN = 0.2;
/* A shift of this many margins is so plain that the function is left out of the pace. */
static const double PLAIN_SHIFT = 2;

typedef struct {
    const GArray *strata;
    ShiftKind kind;
    const Paces *paces; /* NULL unless the kind is against them */
    double pace_gap;
    double margins; /* that a shift must exceed */
} Search;

/*
 * How a function's time follows the pace and the probe. The two differ: most functions are short
 * and wait for memory, while the probe computes, as a program's main loop often does.
 */
typedef struct {
    double pace;
    double probe;
} Slopes;

/* Sums of products, among runs of one build on one input. */
typedef struct {
    Covariation time_by_pace;
    Covariation time_by_probe;
    Covariation probe_by_pace;
} Moments;

static void add_moments(Moments *moments, const Search *search, const GPtrArray *runs,
                        const char *name)
{
    if (runs_figure(runs, name, FIGURE_OWN) < MOVED_LEAST_TIME)
        return;
    g_autoptr(GArray) times = moved_log_times(runs, name, FIGURE_OWN, false);
    g_autoptr(GArray) paces = paces_of(search->paces, runs);
    g_autoptr(GArray) probes = runs_log_probes(runs, TIME_SPAN);
    covariation_add(&moments->time_by_pace, paces, times);
    covariation_add(&moments->time_by_probe, probes, times);
    covariation_add(&moments->probe_by_pace, paces, probes);
}

/* Least squares in two unknowns, by Cramer's rule. */
static Slopes find_slopes(const Search *search, const char *name)
{
    Moments moments = {
        .time_by_pace = {.products = PRIOR_WEIGHT, .squares = PRIOR_WEIGHT},
        .time_by_probe = {.squares = PRIOR_WEIGHT},
    };
    for (size_t i = 0; i < search->strata->len; i++) {
        const Stratum *stratum = &g_array_index(search->strata, Stratum, i);
        add_moments(&moments, search, stratum->old_runs, name);
        add_moments(&moments, search, stratum->new_runs, name);
    }
    Covariation pace = moments.time_by_pace;
    Covariation probe = moments.time_by_probe;
    double shared = moments.probe_by_pace.products;
    double determinant = pace.squares * probe.squares - shared * shared;
    return (Slopes){(pace.products * probe.squares - probe.products * shared) / determinant,
                    (probe.products * pace.squares - pace.products * shared) / determinant};
}

static GArray *adjusted_times(const Search *search, const GPtrArray *runs, const char *name,
                              Slopes slopes)
{
    GArray *times = moved_log_times(runs, name, search->kind.figure, search->kind.is_per_call);
    if (search->paces) {
        g_autoptr(GArray) paces = paces_of(search->paces, runs);
        g_autoptr(GArray) probes = runs_log_probes(runs, TIME_SPAN);
        series_subtract(times, slopes.pace, paces);
        series_subtract(times, slopes.probe, probes);
    }
    return times;
}

static bool is_beyond_bias(const Search *search, GArray *shifts, GArray *steps)
{
    /* Without repeated runs, the shifts on different inputs show the scatter. */
    if (steps->len == 0)
        series_add_steps(steps, shifts);
    double margin = SCATTER_MARGIN * series_median(steps) + PACE_MARGIN * search->pace_gap;
    return fabs(series_trimmed_mean(shifts)) > search->margins * margin;
}

/* Its `run_percent` is left in nanoseconds. */
static MovedFunction test_function(const Search *search, const char *name)
{
    Slopes slopes = search->paces ? find_slopes(search, name) : (Slopes){0};
    RankTest test = {0};
    g_autoptr(GArray) shifts = series_new();
    g_autoptr(GArray) steps = series_new();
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
        g_autoptr(GArray) old_values = adjusted_times(search, stratum->old_runs, name, slopes);
        g_autoptr(GArray) new_values = adjusted_times(search, stratum->new_runs, name, slopes);
        rank_test_add(&test, old_values, new_values);
        series_add_steps(steps, old_values);
        series_add_steps(steps, new_values);
        double shift = series_trimmed_mean(new_values) - series_trimmed_mean(old_values);
        series_add(shifts, shift);
        old_sum += old_time;
        added += (old_time + MOVED_TIME_FLOOR) * expm1(shift);
    }
    RankResult result = rank_test_result(&test);
    double p_value = added > 0 ? result.p_larger : result.p_smaller;
    bool is_doubtful = search->paces && !is_beyond_bias(search, shifts, steps);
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

static GArray *test_functions(const Search *search, const GPtrArray *names, double significance)
{
    double whole = old_run_nanoseconds(search);
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(MovedFunction));
    for (size_t i = 0; i < names->len; i++) {
        MovedFunction function = test_function(search, names->pdata[i]);
        function.run_percent *= 100 / whole;
        if (function.p_value < 1)
            g_array_append_val(functions, function);
    }
    moved_keep_significant(functions, significance);
    return functions;
}

/* A few changed functions still pull the median, and would make the others look changed too. */
static GPtrArray *list_voters(const GArray *strata, const GPtrArray *names, ShiftKind kind,
                              double significance)
{
    g_autoptr(Paces) paces = paces_new(strata, names);
    Search search = {strata, kind, paces, paces_gap(paces), PLAIN_SHIFT};
    g_autoptr(GArray) moved = test_functions(&search, names, significance);
    GPtrArray *voters = g_ptr_array_new();
    g_ptr_array_extend(voters, (GPtrArray *)names, NULL, NULL);
    for (size_t i = 0; i < moved->len; i++)
        g_ptr_array_remove(voters, (void *)g_array_index(moved, MovedFunction, i).name);
    return voters;
}

GArray *shifts_find(const GArray *strata, const GPtrArray *names, ShiftKind kind,
                    double significance)
{
    if (!kind.is_against_pace)
        return test_functions(&(Search){strata, kind}, names, significance);
    g_autoptr(GPtrArray) voters = list_voters(strata, names, kind, significance);
    g_autoptr(Paces) paces = paces_new(strata, voters);
    Search search = {strata, kind, paces, paces_gap(paces), .margins = 1};
    return test_functions(&search, names, significance);
}
