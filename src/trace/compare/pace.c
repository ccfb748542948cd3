#include "trace/compare/pace.h"

#include "stats/series.h"

#include <math.h>

/* How far one run's value is from the middle of both builds'. */
static double deviation(GArray *const logs[BUILDS], int build, size_t run)
{
    return series_at(logs[build], run) - (series_mean(logs[OLD]) + series_mean(logs[NEW])) / 2;
}

/* NaN if the part says nothing about the machine on this input. */
static double part_deviation(const Part *part, size_t input, int build, size_t run)
{
    for (size_t i = 0; i < part->times->len && part->kind != PART_WAITING; i++) {
        const PartTimes *times = &g_array_index(part->times, PartTimes, i);
        if (times->stratum == input &&
            fmin(times->typical[OLD], times->typical[NEW]) >= LEAST_TELLING_NS)
            return deviation(times->logs, build, run);
    }
    return NAN;
}

static void add_if_known(GArray *series, double value)
{
    if (isfinite(value))
        series_add(series, value);
}

/* A function counts once, however many parts it has: with a majority it could never seem changed.
 */
static void add_functions(GArray *deviations, const GPtrArray *parts, size_t input, int build,
                          size_t run)
{
    g_autoptr(GArray) own = series_new();
    for (size_t i = 0; i < parts->len; i++) {
        const Part *part = parts->pdata[i];
        const Part *next = i + 1 < parts->len ? parts->pdata[i + 1] : NULL;
        add_if_known(own, part_deviation(part, input, build, run));
        if (!next || !g_str_equal(next->segment.function, part->segment.function)) {
            add_if_known(deviations, series_median(own));
            g_array_set_size(own, 0);
        }
    }
}

GArray *pace_of_runs(const GArray *strata, const GPtrArray *parts, size_t input, int build)
{
    const Stratum *stratum = &g_array_index(strata, Stratum, input);
    g_autoptr(GArray) old_probes = runs_log_probes(stratum->runs[OLD], TIME_SPAN);
    g_autoptr(GArray) new_probes = runs_log_probes(stratum->runs[NEW], TIME_SPAN);
    GArray *paces = series_new();
    for (size_t run = 0; run < stratum->runs[build]->len; run++) {
        g_autoptr(GArray) deviations = series_new();
        add_functions(deviations, parts, input, build, run);
        /* Among few functions, the probe tells which of them has changed. */
        add_if_known(deviations, deviation((GArray *[]){old_probes, new_probes}, build, run));
        series_add(paces, deviations->len > 0 ? series_median(deviations) : 0);
    }
    return paces;
}
