#include "trace/compare/compare.h"

#include "trace/compare/paced_shifts.h"
#include "trace/compare/places.h"
#include "trace/compare/shifts.h"
#include "trace/compare/turns.h"
#include "trace/compare/whole_runs.h"

#include <math.h>

/* A function is named only if it accounts for this share of the threshold. */
static const double NAMED_SHARE = 0.25;

/* The traced runs of both builds. */
typedef struct {
    const Sides *sides;
    const CompareOptions *options;
    GArray *strata;
    GPtrArray *names;
    TraceComparison *result;
} Traces;

static void traces_clear(Traces *traces)
{
    g_array_unref(traces->strata);
    g_ptr_array_unref(traces->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Traces, traces_clear)

void trace_comparison_free(TraceComparison *comparison)
{
    g_clear_pointer(&comparison->moved, g_array_unref);
    g_free(comparison);
}

static void describe_sides(TraceComparison *result, const Sides *sides)
{
    size_t new_inputs = sides->new.inputs->len;
    const char *tracing = sides->new.tracing;
    result->old_build = sides->old.latest->build;
    result->new_build = sides->new.latest->build;
    result->old_runs = sides->old.runs->len;
    result->new_runs = sides->new.runs->len;
    result->new_failures = sides->new_failures;
    result->has_same_tracing = tracing && g_strcmp0(sides->old.tracing, tracing) == 0;
    result->has_same_inputs = 2 * sides->shared_inputs->len > new_inputs;
    result->inputs = result->has_same_inputs ? sides->shared_inputs->len : new_inputs;
    result->took_turns = sides->pairs != NULL;
}

static Traces find_traces(const Sides *sides, const CompareOptions *options,
                          TraceComparison *result)
{
    const char *const tracing[BUILDS] = {sides->old.tracing, sides->new.tracing};
    GArray *strata = strata_new();
    if (!result->has_same_inputs)
        strata_add_traced(strata, &(Stratum){{sides->old.runs, sides->new.runs}}, tracing);
    for (size_t i = 0; i < sides->shared_inputs->len && result->has_same_inputs; i++)
        strata_add_traced(strata, &g_array_index(sides->shared_inputs, Stratum, i), tracing);

    g_autoptr(GPtrArray) traced = runs_traced_with(sides->new.runs, tracing[NEW]);
    if (result->has_same_tracing)
        g_ptr_array_extend_and_steal(traced, runs_traced_with(sides->old.runs, tracing[OLD]));
    return (Traces){sides, options, strata, runs_function_names(traced), result};
}

/* Takes the array, and keeps in it those that matter. */
static void name_functions(const Traces *traces, GArray *moved)
{
    TraceComparison *result = traces->result;
    g_clear_pointer(&result->moved, g_array_unref);
    result->moved = moved;
    result->moved_percent = 0;
    for (size_t i = moved->len; i-- > 0;) {
        double share = g_array_index(moved, MovedFunction, i).run_percent;
        /* Under lighter tracing every function looks faster. */
        if (fabs(share) < NAMED_SHARE * traces->options->threshold_percent ||
            (share < 0 && !result->has_same_tracing))
            g_array_remove_index(moved, i);
        else
            result->moved_percent += share;
    }
    /* Totals overlap, so they have no sum. */
    if (!result->has_same_tracing)
        result->moved_percent = NAN;
}

static GArray *moved_as_measured(const Traces *traces)
{
    const TraceComparison *result = traces->result;
    double significance = traces->options->significance;
    if (result->took_turns)
        return turns_find_moved(traces->sides->pairs, traces->names, significance);
    ShiftKind kind = {result->has_same_tracing ? FIGURE_OWN : FIGURE_TOTAL,
                      !result->has_same_inputs};
    return shifts_find(traces->strata, traces->names, kind, significance);
}

static void decide(TraceComparison *result, TraceVerdict verdict, const char *reason)
{
    result->verdict = verdict;
    result->reason = reason;
}

static void judge_whole_runs(TraceComparison *result, const CompareOptions *options)
{
    bool is_slower = result->slowdown_percent > 0;
    double size = 100 * expm1(fabs(log1p(result->slowdown_percent / 100)));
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
    else
        decide(result, TRACE_UNCHANGED, "the runs differ, but within the threshold and the noise");
}

static void judge_functions(TraceComparison *result, const CompareOptions *options)
{
    bool is_slower = result->moved_percent > 0;
    if (fabs(result->moved_percent) < options->threshold_percent)
        return;
    const MovedFunction *largest =
        &g_array_index(result->moved, MovedFunction, is_slower ? 0 : result->moved->len - 1);
    result->p_value = largest->p_value;
    result->delta = largest->delta;
    if (is_slower)
        decide(result, TRACE_REGRESSED, "some functions take longer, while the others do not");
    else
        decide(result, TRACE_IMPROVED, "some functions take less time, while the others do not");
}

/* Functions of builds that ran other inputs, or were traced otherwise, only explain a verdict. */
static void compare_unlike_traces(const Traces *traces)
{
    name_functions(traces, moved_as_measured(traces));
    if (traces->result->verdict == TRACE_UNCHANGED)
        g_array_set_size(traces->result->moved, 0);
}

/* Both builds met the same machine, so the pairs need no model of its noise. */
static void compare_in_turns(const Traces *traces)
{
    name_functions(traces, moved_as_measured(traces));
    if (traces->result->verdict == TRACE_UNCHANGED)
        judge_functions(traces->result, traces->options);
}

static void compare_with_stored(const Traces *traces)
{
    TraceComparison *result = traces->result;
    name_functions(traces,
                   paced_shifts_find(traces->strata, traces->names, traces->options->significance));
    bool are_the_cause = result->moved_percent / result->slowdown_percent > 0.5;
    if (result->verdict == TRACE_UNCHANGED)
        judge_functions(result, traces->options);
    else if (!are_the_cause) /* so most have moved, and the pace with them */
        name_functions(traces, moved_as_measured(traces));
}

static void compare_like_traces(const Traces *traces)
{
    TraceComparison *result = traces->result;
    if (result->took_turns)
        compare_in_turns(traces);
    else
        compare_with_stored(traces);
    places_find(traces->strata, result->moved);
    for (size_t i = 0; i < traces->strata->len; i++) {
        const Stratum *stratum = &g_array_index(traces->strata, Stratum, i);
        result->baseline_lacks_segments |=
            !runs_have_segments(stratum->runs[OLD]) && runs_have_segments(stratum->runs[NEW]);
    }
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
    if (!whole_runs_compare(&sides, selection, result, error))
        return NULL;
    if (result->time_test.least_p > options->significance) {
        set_error(error, ERROR_FAILED,
                  "%zu runs of the baseline and %zu of the new build are too few to show any "
                  "change; add inputs, or raise --repeat",
                  result->old_runs, result->new_runs);
        return NULL;
    }
    judge_whole_runs(result, options);
    g_auto(Traces) traces = find_traces(&sides, options, result);
    if (result->has_same_inputs && result->has_same_tracing)
        compare_like_traces(&traces);
    else
        compare_unlike_traces(&traces);
    return g_steal_pointer(&result);
}
