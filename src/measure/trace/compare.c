#include "measure/trace/compare.h"

#include "measure/trace/shifts.h"
#include "measure/trace/turns.h"
#include "stats/series.h"

#include <math.h>

/* A function is named only if it accounts for this share of the threshold. */
static const double NAMED_SHARE = 0.25;

typedef struct {
    const Selection *selection;
    const CompareOptions *options;
    const Side *old;
    const Side *new;
    RunTime clock;
    const GArray *shared_inputs;
    const GArray *pairs;
    TraceComparison *result;
} Comparing;

void trace_comparison_free(TraceComparison *comparison)
{
    g_clear_pointer(&comparison->moved, g_array_unref);
    g_free(comparison);
}

static void describe_sides(TraceComparison *result, const Sides *sides)
{
    size_t new_inputs = sides->new.inputs->len;
    result->old_build = sides->old.latest->build;
    result->new_build = sides->new.latest->build;
    result->old_runs = sides->old.runs->len;
    result->new_runs = sides->new.runs->len;
    result->new_failures = sides->new_failures;
    result->has_same_tracing =
        sides->new.tracing != NULL &&g_strcmp0(sides->old.tracing, sides->new.tracing) == 0;
    result->has_same_inputs = 2 * sides->shared_inputs->len > new_inputs;
    result->inputs = result->has_same_inputs ? sides->shared_inputs->len : new_inputs;
    result->took_turns = sides->pairs != NULL;
}

static bool choose_clock(Comparing *comparing, GError **error)
{
    bool has_plain_times = !isnan(runs_time(comparing->old->runs, TIME_PLAIN, 0)) &&
                           !isnan(runs_time(comparing->new->runs, TIME_PLAIN, 0));
    comparing->clock = has_plain_times ? TIME_PLAIN : TIME_SPAN;
    if (!has_plain_times && !comparing->result->has_same_tracing)
        return fail(error, ERROR_FAILED,
                    "the builds have no times in common; run both plain, or trace both alike");
    if (!comparing->result->has_same_inputs && !comparing->selection)
        return fail(error, ERROR_NOT_FOUND,
                    "the builds ran on different inputs, which only a model can compare; make one "
                    "with 'perfsmith trace select', or use the same inputs");
    if (!comparing->result->has_same_inputs &&
        (!comparing->new->tracing || !comparing->old->tracing))
        return fail(error, ERROR_FAILED,
                    "the builds ran on different inputs, and the model needs their call counts; "
                    "trace both, or use the same inputs");
    return true;
}

static GArray *log_times(const Comparing *comparing, const GPtrArray *runs, const char *tracing)
{
    GArray *values = series_new();
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        bool is_comparable = comparing->clock == TIME_PLAIN || !g_strcmp0(run->tracing, tracing);
        if (is_comparable && run_time(run, comparing->clock) > 0)
            series_add(values, log(run_time(run, comparing->clock)));
    }
    return values;
}

static double predict(const Comparing *comparing, const GPtrArray *runs)
{
    return comparing->selection ? selection_predict(comparing->selection, runs) : NAN;
}

/* For each input, the log of its typical time over the model's. */
static GArray *model_residuals(const Comparing *comparing, const Side *side)
{
    GArray *residuals = series_new();
    for (size_t i = 0; i < side->inputs->len; i++) {
        const GPtrArray *runs = side->inputs->pdata[i];
        g_autoptr(GArray) times = log_times(comparing, runs, side->tracing);
        double residual = series_trimmed_mean(times) - log(predict(comparing, runs));
        if (isfinite(residual))
            series_add(residuals, residual);
    }
    return residuals;
}

static double percent_from_log(double logarithm)
{
    return 100 * expm1(logarithm);
}

static void test_same_inputs(const Comparing *comparing, RankTest *test)
{
    g_autoptr(GArray) shifts = series_new();
    double old_work = 0;
    double new_work = 0;
    for (size_t i = 0; i < comparing->shared_inputs->len; i++) {
        const Stratum *pair = &g_array_index(comparing->shared_inputs, Stratum, i);
        g_autoptr(GArray) old_times = log_times(comparing, pair->old_runs, comparing->old->tracing);
        g_autoptr(GArray) new_times = log_times(comparing, pair->new_runs, comparing->new->tracing);
        if (old_times->len == 0 || new_times->len == 0)
            continue;
        rank_test_add(test, old_times, new_times);
        series_add(shifts, series_median(new_times) - series_median(old_times));
        old_work += predict(comparing, pair->old_runs);
        new_work += predict(comparing, pair->new_runs);
    }
    comparing->result->slowdown_percent = percent_from_log(series_median(shifts));
    comparing->result->work_percent = 100 * (new_work / old_work - 1);
}

static void test_whole_runs(const Comparing *comparing)
{
    TraceComparison *result = comparing->result;
    g_autoptr(GArray) old_residuals = model_residuals(comparing, comparing->old);
    g_autoptr(GArray) new_residuals = model_residuals(comparing, comparing->new);
    RankTest test = {0};
    if (result->has_same_inputs) {
        test_same_inputs(comparing, &test);
    } else {
        rank_test_add(&test, old_residuals, new_residuals);
        result->slowdown_percent =
            percent_from_log(series_median(new_residuals) - series_median(old_residuals));
        result->work_percent = NAN;
    }
    result->time_test = rank_test_result(&test);
    if (result->took_turns) {
        Difference difference = turns_compare_runs(comparing->pairs);
        result->time_test = difference.test;
        result->slowdown_percent = percent_from_log(difference.shift);
    }
    result->off_model_percent = percent_from_log(series_median(new_residuals));
}

/* The typical distance of a run from the fastest on its input. */
static double scatter(const Comparing *comparing, const Side *side)
{
    g_autoptr(GArray) distances = series_new();
    for (size_t i = 0; i < side->inputs->len; i++) {
        g_autoptr(GArray) times = log_times(comparing, side->inputs->pdata[i], side->tracing);
        if (times->len > 1)
            series_add(distances, series_median(times) - series_quantile(times, 0));
    }
    return distances->len ? series_quantile(distances, 0.75) : 0;
}

/* The log of how much longer runs took for sharing their CPU, which the short probe misses. */
static double crowding(const GPtrArray *runs, double fraction)
{
    g_autoptr(GArray) stretches = series_new();
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        double stretch = log(run->span_seconds / run_own_seconds(run));
        if (isfinite(stretch))
            series_add(stretches, fmax(stretch, 0));
    }
    return series_quantile(stretches, fraction);
}

/* Runs made at different times differ by more than their own scatter, which a test cannot know. */
static void estimate_noise(const Comparing *comparing)
{
    bool is_slower = comparing->result->slowdown_percent > 0;
    const GPtrArray *slower = is_slower ? comparing->new->runs : comparing->old->runs;
    const GPtrArray *faster = is_slower ? comparing->old->runs : comparing->new->runs;
    double drift = log(runs_time(slower, TIME_PROBE, 0.75) / runs_time(faster, TIME_PROBE, 0.25));
    double noise = fmax(scatter(comparing, comparing->old), scatter(comparing, comparing->new));
    noise += fmax(crowding(slower, 0.75) - crowding(faster, 0.25), 0);
    if (!comparing->result->has_same_inputs)
        noise += log1p(comparing->selection->error_percent / 100);
    comparing->result->noise_percent = percent_from_log(fmax(drift, 0) + noise);
}

static void clear_stratum(void *stratum)
{
    g_ptr_array_unref(((Stratum *)stratum)->old_runs);
    g_ptr_array_unref(((Stratum *)stratum)->new_runs);
}

static void add_traced_stratum(GArray *strata, const Comparing *comparing, const Stratum *all)
{
    Stratum traced = {runs_traced_with(all->old_runs, comparing->old->tracing),
                      runs_traced_with(all->new_runs, comparing->new->tracing)};
    if (traced.old_runs->len > 0 && traced.new_runs->len > 0)
        g_array_append_val(strata, traced);
    else
        clear_stratum(&traced);
}

static void find_moved(const Comparing *comparing, bool is_against_pace)
{
    TraceComparison *result = comparing->result;
    ShiftKind kind = {result->has_same_tracing ? FIGURE_OWN : FIGURE_TOTAL,
                      !result->has_same_inputs, is_against_pace};
    g_autoptr(GArray) strata = g_array_new(FALSE, FALSE, sizeof(Stratum));
    g_array_set_clear_func(strata, clear_stratum);
    if (kind.is_per_call)
        add_traced_stratum(strata, comparing,
                           &(Stratum){comparing->old->runs, comparing->new->runs});
    for (size_t i = 0; i < comparing->shared_inputs->len && !kind.is_per_call; i++)
        add_traced_stratum(strata, comparing, &g_array_index(comparing->shared_inputs, Stratum, i));

    g_autoptr(GPtrArray) traced = runs_traced_with(comparing->new->runs, comparing->new->tracing);
    if (result->has_same_tracing)
        g_ptr_array_extend_and_steal(
            traced, runs_traced_with(comparing->old->runs, comparing->old->tracing));
    g_autoptr(GPtrArray) names = runs_function_names(traced);
    g_clear_pointer(&result->moved, g_array_unref);
    double significance = comparing->options->significance;
    result->moved = result->took_turns ? turns_find_moved(comparing->pairs, names, significance)
                                       : shifts_find(strata, names, kind, significance);
    result->moved_percent = 0;
    for (size_t i = result->moved->len; i-- > 0;) {
        double share = g_array_index(result->moved, MovedFunction, i).run_percent;
        /* Under lighter tracing every function looks faster. */
        if (fabs(share) < NAMED_SHARE * comparing->options->threshold_percent ||
            (share < 0 && !result->has_same_tracing))
            g_array_remove_index(result->moved, i);
        else
            result->moved_percent += share;
    }
    /* Totals overlap, so they have no sum. */
    if (kind.figure == FIGURE_TOTAL)
        result->moved_percent = NAN;
}

static void decide(TraceComparison *result, TraceVerdict verdict, const char *reason)
{
    result->verdict = verdict;
    result->reason = reason;
}

static void judge_whole_runs(const Comparing *comparing)
{
    TraceComparison *result = comparing->result;
    const CompareOptions *options = comparing->options;
    bool is_slower = result->slowdown_percent > 0;
    double size = percent_from_log(fabs(log1p(result->slowdown_percent / 100)));
    bool is_beyond_noise = size >= options->threshold_percent + result->noise_percent;
    result->p_value = is_slower ? result->time_test.p_larger : result->time_test.p_smaller;
    result->delta = result->time_test.delta;
    decide(result, TRACE_UNCHANGED, "no change stands out from the noise");
    if (result->p_value > options->significance)
        return;
    if (is_slower && result->work_percent >= options->threshold_percent)
        decide(result, TRACE_REGRESSED, "it is slower, and makes more calls");
    else if (is_slower && is_beyond_noise)
        decide(result, TRACE_REGRESSED, "it is slower than its calls and the machine explain");
    else if (is_beyond_noise)
        decide(result, TRACE_IMPROVED, "it is faster than the machine explains");
}

static void judge_functions(const Comparing *comparing)
{
    TraceComparison *result = comparing->result;
    if (!result->has_same_inputs || !result->has_same_tracing) {
        find_moved(comparing, false);
        if (result->verdict == TRACE_UNCHANGED)
            g_array_set_size(result->moved, 0);
        return;
    }
    find_moved(comparing, true);
    if (result->verdict != TRACE_UNCHANGED) {
        /* If the few that stand out are not the cause, most functions have moved. */
        if (!(result->moved_percent / result->slowdown_percent > 0.5))
            find_moved(comparing, false);
        return;
    }
    if (fabs(result->moved_percent) < comparing->options->threshold_percent)
        return;
    bool is_slower = result->moved_percent > 0;
    const MovedFunction *largest =
        &g_array_index(result->moved, MovedFunction, is_slower ? 0 : result->moved->len - 1);
    result->p_value = largest->p_value;
    result->delta = largest->delta;
    if (is_slower)
        decide(result, TRACE_REGRESSED, "some functions take longer beside the others");
    else
        decide(result, TRACE_IMPROVED, "some functions take less time beside the others");
}

TraceComparison *trace_compare(const GPtrArray *old_runs, const GPtrArray *new_runs,
                               const Selection *selection, const CompareOptions *options,
                               GError **error)
{
    g_autoptr(TraceComparison) result = g_new0(TraceComparison, 1);
    g_auto(Sides) sides = {0};
    if (!sides_take(&sides, old_runs, new_runs, options, error))
        return NULL;
    describe_sides(result, &sides);
    Comparing comparing = {
        .selection = selection,
        .options = options,
        .old = &sides.old,
        .new = &sides.new,
        .shared_inputs = sides.shared_inputs,
        .pairs = sides.pairs,
        .result = result,
    };
    if (!choose_clock(&comparing, error))
        return NULL;
    test_whole_runs(&comparing);
    if (result->time_test.least_p > options->significance) {
        set_error(error, ERROR_FAILED,
                  "%zu and %zu runs are too few to show any change; add inputs, or raise --repeat",
                  result->old_runs, result->new_runs);
        return NULL;
    }
    if (!result->took_turns)
        estimate_noise(&comparing);
    judge_whole_runs(&comparing);
    judge_functions(&comparing);
    return g_steal_pointer(&result);
}
