#include "trace/compare/whole_runs.h"

#include "stats/series.h"
#include "trace/compare/turns.h"

#include <math.h>

typedef struct {
    const Sides *sides;
    const Selection *selection;
    RunTime clock;
    TraceComparison *result;
} Comparing;

static bool choose_clock(Comparing *comparing, GError **error)
{
    const Sides *sides = comparing->sides;
    bool has_plain_times = !isnan(runs_time(sides->old.runs, TIME_PLAIN, 0)) &&
                           !isnan(runs_time(sides->new.runs, TIME_PLAIN, 0));
    comparing->clock = has_plain_times ? TIME_PLAIN : TIME_SPAN;
    if (!has_plain_times && !comparing->result->has_same_tracing)
        return fail(error, ERROR_FAILED,
                    "the builds have no times in common; run both plain, or trace both alike");
    if (!comparing->result->has_same_inputs && !comparing->selection)
        return fail(error, ERROR_NOT_FOUND,
                    "the builds ran on different inputs, which only a model can compare; make one "
                    "with 'perfsmith trace select', or use the same inputs");
    if (!comparing->result->has_same_inputs && (!sides->new.tracing || !sides->old.tracing))
        return fail(error, ERROR_FAILED,
                    "the builds ran on different inputs, and the model needs their call counts; "
                    "trace both, or use the same inputs");
    return true;
}

static GArray *log_times(const Comparing *comparing, const GPtrArray *runs, const Side *side)
{
    GArray *values = series_new();
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        bool is_comparable =
            comparing->clock == TIME_PLAIN || g_strcmp0(run->tracing, side->tracing) == 0;
        if (is_comparable && run_time(run, comparing->clock) > 0)
            series_add(values, log(run_time(run, comparing->clock)));
    }
    return values;
}

static double predict(const Comparing *comparing, const GPtrArray *runs)
{
    return comparing->selection ? selection_predict(comparing->selection, runs) : NAN;
}

static double percent_from_log(double logarithm)
{
    return 100 * expm1(logarithm);
}

/* For each input, the log of its typical time over the model's. */
static GArray *model_residuals(const Comparing *comparing, const Side *side)
{
    GArray *residuals = series_new();
    for (size_t i = 0; i < side->inputs->len; i++) {
        const GPtrArray *runs = side->inputs->pdata[i];
        g_autoptr(GArray) times = log_times(comparing, runs, side);
        double residual = series_trimmed_mean(times) - log(predict(comparing, runs));
        if (isfinite(residual))
            series_add(residuals, residual);
    }
    return residuals;
}

static Difference compare_by_model(const Comparing *comparing)
{
    g_autoptr(GArray) old = model_residuals(comparing, &comparing->sides->old);
    g_autoptr(GArray) new = model_residuals(comparing, &comparing->sides->new);
    RankTest test = {0};
    rank_test_add(&test, old, new);
    return (Difference){rank_test_result(&test), series_median(new) - series_median(old)};
}

static Difference compare_by_input(const Comparing *comparing)
{
    const Sides *sides = comparing->sides;
    RankTest test = {0};
    g_autoptr(GArray) shifts = series_new();
    for (size_t i = 0; i < sides->shared_inputs->len; i++) {
        const Stratum *input = &g_array_index(sides->shared_inputs, Stratum, i);
        g_autoptr(GArray) old = log_times(comparing, input->runs[OLD], &sides->old);
        g_autoptr(GArray) new = log_times(comparing, input->runs[NEW], &sides->new);
        if (old->len == 0 || new->len == 0)
            continue;
        rank_test_add(&test, old, new);
        series_add(shifts, series_median(new) - series_median(old));
    }
    return (Difference){rank_test_result(&test), series_median(shifts)};
}

static double work_percent(const Comparing *comparing)
{
    const GArray *inputs = comparing->sides->shared_inputs;
    double old_work = 0;
    double new_work = 0;
    for (size_t i = 0; i < inputs->len; i++) {
        double old_time = predict(comparing, g_array_index(inputs, Stratum, i).runs[OLD]);
        double new_time = predict(comparing, g_array_index(inputs, Stratum, i).runs[NEW]);
        if (isfinite(old_time) && isfinite(new_time)) {
            old_work += old_time;
            new_work += new_time;
        }
    }
    return 100 * (new_work / old_work - 1);
}

/* The typical distance of a run from the fastest on its input. */
static double scatter(const Comparing *comparing, const Side *side)
{
    g_autoptr(GArray) distances = series_new();
    for (size_t i = 0; i < side->inputs->len; i++) {
        g_autoptr(GArray) times = log_times(comparing, side->inputs->pdata[i], side);
        if (times->len > 1)
            series_add(distances, series_median(times) - series_quantile(times, 0));
    }
    return distances->len ? series_quantile(distances, 0.75) : 0;
}

/* Runs made at different times differ by more than their own scatter, which a test cannot know. */
static double noise_percent(const Comparing *comparing)
{
    const Side *old = &comparing->sides->old;
    const Side *new = &comparing->sides->new;
    bool is_slower = comparing->result->slowdown_percent > 0;
    const GPtrArray *slower = is_slower ? new->runs : old->runs;
    const GPtrArray *faster = is_slower ? old->runs : new->runs;
    double drift = log(runs_time(slower, TIME_PROBE, 0.75) / runs_time(faster, TIME_PROBE, 0.25));
    double noise = fmax(scatter(comparing, old), scatter(comparing, new));
    noise += fmax(runs_crowding(slower, 0.75) - runs_crowding(faster, 0.25), 0);
    if (!comparing->result->has_same_inputs)
        noise += log1p(comparing->selection->error_percent / 100);
    return percent_from_log(fmax(drift, 0) + noise);
}

static Difference find_difference(const Comparing *comparing)
{
    if (comparing->result->took_turns)
        return turns_compare_runs(comparing->sides->pairs);
    return comparing->result->has_same_inputs ? compare_by_input(comparing)
                                              : compare_by_model(comparing);
}

bool whole_runs_compare(const Sides *sides, const Selection *selection, TraceComparison *result,
                        GError **error)
{
    Comparing comparing = {.sides = sides, .selection = selection, .result = result};
    if (!choose_clock(&comparing, error))
        return false;
    Difference difference = find_difference(&comparing);
    g_autoptr(GArray) residuals = model_residuals(&comparing, &sides->new);
    result->time_test = difference.test;
    result->slowdown_percent = percent_from_log(difference.shift);
    result->noise_percent = result->took_turns ? 0 : noise_percent(&comparing);
    result->work_percent = result->has_same_inputs ? work_percent(&comparing) : NAN;
    result->off_model_percent = percent_from_log(series_median(residuals));
    return true;
}
