#include "trace/compare/paced_shifts.h"

#include "stats/series.h"
#include "trace/compare/slopes.h"

#include <math.h>

/*
 * A machine's state favours some code over other for a whole campaign, which no rank test can tell
 * from a change. So a shift must also pass a margin: these multiples of the difference between
 * repeated runs, and of the gap between the states of matched runs.
 */
static const double SCATTER_MARGIN = 1.3;
static const double GAP_MARGIN = 0.3;
/* Builds that took turns met the same states. Where each file's pages lie still differs. */
static const double MARGINS_IN_TURNS = 0.5;
/* Matches count alike up to about this gap, and past it by its inverse square. */
static const double CLOSE_GAP = 0.05;
/* A shift of this many margins is so plain that the part is left out of the pace. */
static const double PLAIN_SHIFT = 2;

typedef struct {
    const Part *part;
    double shift;
    double margin;
    double added; /* nanoseconds, over one run on each input */
    double p_value;
    double delta;
} PartShift;

/* What the matched runs of one input say of a part. */
typedef struct {
    double shift;
    double gap;
    double weight;
} Evidence;

static Evidence weigh_matches(const GArray *old, const GArray *new, const GArray *matches)
{
    g_autoptr(GArray) shifts = series_new();
    g_autoptr(GArray) gaps = series_new();
    g_autoptr(GArray) weights = series_new();
    for (size_t i = 0; i < matches->len; i++) {
        const Match *match = &g_array_index(matches, Match, i);
        series_add(shifts, series_at(new, match->runs[NEW]) - series_at(old, match->runs[OLD]));
        series_add(gaps, match->gap);
        series_add(weights, 1 / (pow(CLOSE_GAP, 2) + pow(match->gap, 2)));
    }
    return (Evidence){series_weighted_median(shifts, weights),
                      series_weighted_median(gaps, weights), series_mean(weights)};
}

static PartShift test_part(const Part *part, const GArray *all_paces)
{
    Slopes slopes = slopes_fit(part, all_paces);
    RankTest test = {0};
    g_autoptr(GArray) steps = series_new();
    g_autoptr(GArray) shifts = series_new();
    Evidence sum = {0};
    double added = 0;
    for (size_t i = 0; i < part->times->len; i++) {
        const PartTimes *times = &g_array_index(part->times, PartTimes, i);
        const Paces *paces = &g_array_index(all_paces, Paces, times->stratum);
        g_autoptr(GArray) old = slopes_apply(slopes, times, paces, OLD);
        g_autoptr(GArray) new = slopes_apply(slopes, times, paces, NEW);
        rank_test_add(&test, old, new);
        series_add_steps(steps, old);
        series_add_steps(steps, new);
        Evidence evidence = weigh_matches(old, new, paces->matches);
        series_add(shifts, evidence.shift);
        /* A mean and not a median, since a change may slow only some of the inputs. */
        sum.shift += evidence.weight * evidence.shift;
        sum.gap += evidence.weight * evidence.gap;
        sum.weight += evidence.weight;
        added += (times->typical[OLD] + MOVED_TIME_FLOOR) * expm1(evidence.shift);
    }
    /* Without repeated runs, the shifts on different inputs show the scatter. */
    if (steps->len == 0)
        series_add_steps(steps, shifts);
    double gap_margin = GAP_MARGIN + (part->kind == PART_WAITING ? WAITING_SLOPE : 0);
    RankResult ranks = rank_test_result(&test);
    return (PartShift){
        .part = part,
        .shift = sum.shift / sum.weight,
        .margin = SCATTER_MARGIN * series_median(steps) + gap_margin * sum.gap / sum.weight,
        .added = added,
        .p_value = sum.shift > 0 ? ranks.p_larger : ranks.p_smaller,
        .delta = ranks.delta,
    };
}

/* An array of PartShift: the significant ones that pass so many margins. */
static GArray *find_moved_parts(const GPtrArray *parts, const GArray *paces, double margins,
                                double significance)
{
    GArray *shifts = g_array_new(FALSE, FALSE, sizeof(PartShift));
    g_autoptr(GArray) p_values = series_new();
    for (size_t i = 0; i < parts->len; i++) {
        PartShift shift = test_part(parts->pdata[i], paces);
        g_array_append_val(shifts, shift);
        series_add(p_values, shift.p_value);
    }
    rank_adjust_for_many(p_values);
    for (size_t i = shifts->len; i-- > 0;) {
        PartShift *shift = &g_array_index(shifts, PartShift, i);
        shift->p_value = series_at(p_values, i);
        shift->margin *= margins;
        if (shift->p_value > significance || fabs(shift->shift) <= shift->margin ||
            shift->added * shift->shift <= 0)
            g_array_remove_index_fast(shifts, i);
    }
    return shifts;
}

/* A few changed parts still pull the median, and would make the others look changed too. */
static GArray *find_paces(const GArray *strata, const GPtrArray *parts, double significance)
{
    g_autoptr(GArray) rough = paces_find(strata, parts);
    g_autoptr(GArray) moved = find_moved_parts(parts, rough, PLAIN_SHIFT, significance);
    g_autoptr(GPtrArray) voters = g_ptr_array_new();
    g_ptr_array_extend(voters, (GPtrArray *)parts, NULL, NULL);
    for (size_t i = 0; i < moved->len; i++)
        g_ptr_array_remove(voters, (void *)g_array_index(moved, PartShift, i).part);
    return paces_find(strata, voters);
}

static double added_within_margin(const PartShift *shift)
{
    return shift->added * expm1(copysign(shift->margin, shift->shift)) / expm1(shift->shift);
}

/* Its rank test is that of the part that moved most. */
static void add_function(GArray *functions, const GArray *strata, const GArray *shifts,
                         const char *name)
{
    const PartShift *largest = NULL;
    MovedFunction function = {.name = name};
    for (size_t i = 0; i < shifts->len; i++) {
        const PartShift *shift = &g_array_index(shifts, PartShift, i);
        if (!g_str_equal(shift->part->segment.function, name))
            continue;
        function.added += shift->added;
        function.doubtful += added_within_margin(shift);
        if (!largest || fabs(shift->added) > fabs(largest->added))
            largest = shift;
    }
    if (!largest)
        return;
    function.p_value = largest->p_value;
    function.delta = largest->delta;
    function.change_percent = 100 * function.added / strata_figure(strata, OLD, name, FIGURE_OWN);
    function.calls_change_percent = strata_calls_change_percent(strata, name);
    g_array_append_val(functions, function);
}

GArray *paced_shifts_find(const GArray *strata, const GPtrArray *names, bool took_turns,
                          double significance)
{
    g_autoptr(GPtrArray) parts = parts_list(strata, names, significance);
    g_autoptr(GArray) paces = find_paces(strata, parts, significance);
    g_autoptr(GArray) shifts =
        find_moved_parts(parts, paces, took_turns ? MARGINS_IN_TURNS : 1, significance);
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(MovedFunction));
    for (size_t i = 0; i < names->len; i++)
        add_function(functions, strata, shifts, names->pdata[i]);
    moved_rank(functions, strata_run_nanoseconds(strata, FIGURE_OWN));
    return functions;
}
