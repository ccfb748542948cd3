#include "measure/trace/pace.h"

#include "stats/series.h"

#include <math.h>

/* A function's say in the pace is this power of its time: long ones are steadier, but are few. */
static const double VOTE_POWER = 0.25;

struct Paces {
    const GArray *strata;
    GHashTable *by_run;
};

void paces_free(Paces *paces)
{
    g_hash_table_unref(paces->by_run);
    g_free(paces);
}

/* For one stratum: a series of votes for each run, and the weight of each voter. */
typedef struct {
    GPtrArray *votes;
    GArray *weights;
} Ballot;

/* A voter says how far each run's value is from their mean. */
static void add_voter(const Ballot *ballot, const GArray *values, double nanoseconds)
{
    double mean = series_mean(values);
    if (!isfinite(mean))
        return;
    series_add(ballot->weights, pow(nanoseconds, VOTE_POWER));
    for (size_t i = 0; i < values->len; i++)
        series_add(ballot->votes->pdata[i], g_array_index(values, double, i) - mean);
}

static void add_stratum(Paces *paces, const Stratum *stratum, const GPtrArray *voters)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    g_ptr_array_extend(runs, stratum->old_runs, NULL, NULL);
    g_ptr_array_extend(runs, stratum->new_runs, NULL, NULL);
    g_autoptr(GPtrArray) votes = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < runs->len; i++)
        g_ptr_array_add(votes, series_new());
    g_autoptr(GArray) weights = series_new();
    Ballot ballot = {votes, weights};

    g_autoptr(GArray) probes = runs_log_probes(runs, TIME_SPAN);
    add_voter(&ballot, probes, MOVED_LEAST_TIME);
    for (size_t i = 0; i < voters->len; i++) {
        const char *name = voters->pdata[i];
        double time = runs_figure(stratum->old_runs, name, FIGURE_OWN);
        if (fmin(time, runs_figure(stratum->new_runs, name, FIGURE_OWN)) < MOVED_LEAST_TIME)
            continue;
        g_autoptr(GArray) times = moved_log_times(runs, name, FIGURE_OWN, false);
        add_voter(&ballot, times, time);
    }
    for (size_t i = 0; i < runs->len; i++) {
        double pace = weights->len ? series_weighted_median(votes->pdata[i], weights) : 0;
        g_hash_table_insert(paces->by_run, runs->pdata[i], g_memdup2(&pace, sizeof pace));
    }
}

Paces *paces_new(const GArray *strata, const GPtrArray *voters)
{
    Paces *paces = g_new(Paces, 1);
    *paces = (Paces){strata, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (size_t i = 0; i < strata->len; i++)
        add_stratum(paces, &g_array_index(strata, Stratum, i), voters);
    return paces;
}

GArray *paces_of(const Paces *paces, const GPtrArray *runs)
{
    GArray *series = series_new();
    for (size_t i = 0; i < runs->len; i++)
        series_add(series, *(const double *)g_hash_table_lookup(paces->by_run, runs->pdata[i]));
    return series;
}

double paces_gap(const Paces *paces)
{
    g_autoptr(GArray) changes = series_new();
    g_autoptr(GArray) steps = series_new();
    for (size_t i = 0; i < paces->strata->len; i++) {
        const Stratum *stratum = &g_array_index(paces->strata, Stratum, i);
        g_autoptr(GArray) old = paces_of(paces, stratum->old_runs);
        g_autoptr(GArray) new = paces_of(paces, stratum->new_runs);
        series_add_steps(steps, old);
        series_add_steps(steps, new);
        series_add(changes, series_median(new) - series_median(old));
    }
    return fmax(fabs(series_median(changes)) - (steps->len ? series_median(steps) : 0), 0);
}
