#include "trace/compare/turns.h"

#include "base/clock.h"
#include "stats/series.h"

#include <math.h>

/* For each pair, the logs of new over old: of some time, and of the probe beside it. */
typedef struct {
    GArray *times;
    GArray *probes;
} Ratios;

static Ratios ratios_new(void)
{
    return (Ratios){series_new(), series_new()};
}

static void ratios_clear(Ratios *ratios)
{
    g_array_unref(ratios->times);
    g_array_unref(ratios->probes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ratios, ratios_clear)

static void add_ratio(Ratios *ratios, const RunPair *pair, RunTime which, double ratio)
{
    double probe = log(run_probe(pair->new, which) / run_probe(pair->old, which));
    if (!isfinite(log(ratio)))
        return;
    series_add(ratios->times, log(ratio));
    series_add(ratios->probes, isfinite(probe) ? probe : 0);
}

/* Takes out of the times what the probes explain. */
static void correct_by_probe(Ratios *ratios)
{
    Covariation sum = {.squares = PROBE_DOUBT};
    covariation_add(&sum, ratios->probes, ratios->times);
    series_subtract(ratios->times, fmax(covariation_slope(&sum), 0), ratios->probes);
}

static Difference summarize(GArray *differences)
{
    return (Difference){rank_test_pairs(differences), series_trimmed_mean(differences)};
}

/* Tracing every function slows some code far more than other, so it gives a false size. */
static bool has_telling_trace(const TraceRun *run)
{
    return run->tracing && (run->selection || isnan(run->plain_seconds));
}

Difference turns_compare_runs(const GArray *pairs)
{
    g_auto(Ratios) plain = ratios_new();
    g_auto(Ratios) traced = ratios_new();
    for (size_t i = 0; i < pairs->len; i++) {
        const RunPair *pair = &g_array_index(pairs, RunPair, i);
        add_ratio(&plain, pair, TIME_PLAIN, pair->new->plain_seconds / pair->old->plain_seconds);
        if (has_telling_trace(pair->new))
            add_ratio(&traced, pair, TIME_SPAN,
                      run_own_seconds(pair->new) / run_own_seconds(pair->old));
    }
    correct_by_probe(&plain);
    correct_by_probe(&traced);
    g_array_append_vals(plain.times, traced.times->data, traced.times->len);
    return summarize(plain.times);
}

static MovedFunction test_function(const GArray *pairs, const char *name)
{
    g_auto(Ratios) ratios = ratios_new();
    double old_sum = 0;
    double old_calls = 0;
    double new_calls = 0;
    for (size_t i = 0; i < pairs->len; i++) {
        const RunPair *pair = &g_array_index(pairs, RunPair, i);
        double old_time = run_figure(pair->old, name, FIGURE_OWN) + MOVED_TIME_FLOOR;
        double new_time = run_figure(pair->new, name, FIGURE_OWN) + MOVED_TIME_FLOOR;
        old_calls += run_figure(pair->old, name, FIGURE_CALLS);
        new_calls += run_figure(pair->new, name, FIGURE_CALLS);
        if (MAX(old_time, new_time) < LEAST_TELLING_NS)
            continue;
        add_ratio(&ratios, pair, TIME_SPAN, new_time / old_time);
        old_sum += old_time;
    }
    correct_by_probe(&ratios);
    Difference difference = summarize(ratios.times);
    return (MovedFunction){
        .name = name,
        .added = old_sum * expm1(difference.shift),
        .change_percent = 100 * expm1(difference.shift),
        .calls_change_percent = 100 * (new_calls / old_calls - 1),
        .p_value = difference.shift > 0 ? difference.test.p_larger : difference.test.p_smaller,
        .delta = difference.test.delta,
    };
}

GArray *turns_find_moved(const GArray *pairs, const GPtrArray *names, double significance)
{
    double whole = 0;
    for (size_t i = 0; i < pairs->len; i++) {
        const TraceRun *run = g_array_index(pairs, RunPair, i).old;
        whole += run->tracing ? fmax(run->plain_seconds, run->span_seconds) * NS_PER_SECOND : 0;
    }
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(MovedFunction));
    for (size_t i = 0; i < names->len; i++) {
        MovedFunction function = test_function(pairs, names->pdata[i]);
        g_array_append_val(functions, function);
    }
    moved_keep_significant(functions, significance);
    moved_rank(functions, whole);
    return functions;
}
