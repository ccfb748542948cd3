#include "trace/compare/shifts.h"

#include "stats/series.h"

#include <math.h>

static GArray *log_times(const GPtrArray *runs, const char *name, ShiftKind kind)
{
    GArray *times = series_new();
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        double calls = kind.is_per_call ? fmax(run_figure(run, name, FIGURE_CALLS), 1) : 1;
        series_add(times, log((run_figure(run, name, kind.figure) + MOVED_TIME_FLOOR) / calls));
    }
    return times;
}

static MovedFunction test_function(const GArray *strata, const char *name, ShiftKind kind)
{
    RankTest test = {0};
    double old_sum = 0;
    double added = 0;
    for (size_t i = 0; i < strata->len; i++) {
        const Stratum *stratum = &g_array_index(strata, Stratum, i);
        double old_time = runs_figure(stratum->runs[OLD], name, kind.figure);
        if (fmax(old_time, runs_figure(stratum->runs[NEW], name, kind.figure)) < LEAST_TELLING_NS)
            continue;
        g_autoptr(GArray) old_values = log_times(stratum->runs[OLD], name, kind);
        g_autoptr(GArray) new_values = log_times(stratum->runs[NEW], name, kind);
        rank_test_add(&test, old_values, new_values);
        double shift = series_trimmed_mean(new_values) - series_trimmed_mean(old_values);
        old_sum += old_time;
        added += (old_time + MOVED_TIME_FLOOR) * expm1(shift);
    }
    RankResult result = rank_test_result(&test);
    return (MovedFunction){
        .name = name,
        .added = added,
        .change_percent = 100 * added / old_sum,
        .calls_change_percent = kind.is_per_call ? NAN : strata_calls_change_percent(strata, name),
        .p_value = added > 0 ? result.p_larger : result.p_smaller,
        .delta = result.delta,
    };
}

GArray *shifts_find(const GArray *strata, const GPtrArray *names, ShiftKind kind,
                    double significance)
{
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(MovedFunction));
    for (size_t i = 0; i < names->len; i++) {
        MovedFunction function = test_function(strata, names->pdata[i], kind);
        g_array_append_val(functions, function);
    }
    moved_keep_significant(functions, significance);
    moved_rank(functions, strata_run_nanoseconds(strata, kind.figure));
    return functions;
}
