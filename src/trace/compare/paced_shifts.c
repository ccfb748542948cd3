#include "trace/compare/paced_shifts.h"

#include "base/clock.h"
#include "stats/series.h"
#include "trace/compare/pace.h"

#include <math.h>

/*
 * A machine's state favours some code over other for a whole campaign, which no rank test can tell
 * from a change. So a shift must also pass a margin: these multiples of the difference between
 * repeated runs, and of the gap between the paces of matched runs.
 */
static const double SCATTER_MARGIN = 1.3;
static const double GAP_MARGIN = 0.3;
/* The probe sees a change of state that hardly moves the pace, but it is noisier. */
static const double PROBE_TRUST = 0.7;
/* Matches count alike up to about this gap, and past it by its inverse square. */
static const double CLOSE_GAP = 0.05;
/* A wait may be for a clock, which ignores the pace, or for another thread, which follows it. */
static const double WAITING_SLOPE = 0.5;
/* Waking up on a shared CPU may cost this many times as much as being preempted on it. */
static const double WAKING_MARGIN = 4;

/* Of one input: a series for each build. */
typedef struct {
    GArray *logs[BUILDS];
    GArray *probes[BUILDS];
} Paces;

typedef struct {
    const Part *part;
    double shift; /* the log of the new time over the old */
    double margin;
    double added; /* nanoseconds, over one run on each input */
    double p_value;
    double delta;
} PartShift;

/* What the runs of one input say of a part. */
typedef struct {
    double shift;
    double gap;
    double weight;
} Evidence;

/* The other build's run that met the machine in the most similar state. */
static size_t find_match(const Paces *paces, int build, size_t run, double *least_gap)
{
    int other = build == OLD ? NEW : OLD;
    size_t best = 0;
    *least_gap = INFINITY;
    for (size_t i = 0; i < paces->logs[other]->len; i++) {
        double pace = series_at(paces->logs[other], i) - series_at(paces->logs[build], run);
        double probe = series_at(paces->probes[other], i) - series_at(paces->probes[build], run);
        double gap = fmax(fabs(pace), PROBE_TRUST * fabs(probe));
        if (gap < *least_gap) {
            *least_gap = gap;
            best = i;
        }
    }
    return best;
}

/* Sets each run against the other build's run whose pace is nearest. */
static Evidence weigh_matches(GArray *const times[BUILDS], const Paces *paces)
{
    g_autoptr(GArray) shifts = series_new();
    g_autoptr(GArray) gaps = series_new();
    g_autoptr(GArray) weights = series_new();
    for (int build = 0; build < BUILDS; build++) {
        int other = build == OLD ? NEW : OLD;
        for (size_t run = 0; run < times[build]->len; run++) {
            double gap;
            size_t match = find_match(paces, build, run, &gap);
            double step = series_at(times[other], match) - series_at(times[build], run);
            series_add(shifts, build == OLD ? step : -step);
            series_add(gaps, gap);
            series_add(weights, 1 / (pow(CLOSE_GAP, 2) + pow(gap, 2)));
        }
    }
    return (Evidence){series_weighted_median(shifts, weights),
                      series_weighted_median(gaps, weights), series_mean(weights)};
}

static GArray *less_pace(const Part *part, const PartTimes *times, const Paces *paces, int build)
{
    GArray *logs = g_array_copy(times->logs[build]);
    series_subtract(logs, part->kind == PART_WAITING ? WAITING_SLOPE : 1, paces->logs[build]);
    return logs;
}

static PartShift test_part(const Part *part, const GArray *all_paces)
{
    RankTest test = {0};
    g_autoptr(GArray) steps = series_new();
    g_autoptr(GArray) shifts = series_new();
    Evidence sum = {0};
    double added = 0;
    for (size_t i = 0; i < part->times->len; i++) {
        const PartTimes *times = &g_array_index(part->times, PartTimes, i);
        const Paces *paces = &g_array_index(all_paces, Paces, times->stratum);
        g_autoptr(GArray) old = less_pace(part, times, paces, OLD);
        g_autoptr(GArray) new = less_pace(part, times, paces, NEW);
        rank_test_add(&test, old, new);
        series_add_steps(steps, old);
        series_add_steps(steps, new);
        Evidence evidence = weigh_matches((GArray *[]){old, new}, paces);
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

static void clear_paces(void *data)
{
    for (int build = 0; build < BUILDS; build++) {
        g_array_unref(((Paces *)data)->logs[build]);
        g_array_unref(((Paces *)data)->probes[build]);
    }
}

static GArray *find_paces(const GArray *strata, const GPtrArray *parts)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Paces));
    g_array_set_clear_func(all, clear_paces);
    for (size_t i = 0; i < strata->len; i++) {
        Paces paces;
        for (int build = 0; build < BUILDS; build++) {
            paces.logs[build] = pace_of_runs(strata, parts, i, build);
            paces.probes[build] =
                runs_log_probes(g_array_index(strata, Stratum, i).runs[build], TIME_SPAN);
        }
        g_array_append_val(all, paces);
    }
    return all;
}

/* The nanoseconds that other processes took from one run on each input. */
static double time_lost(const GArray *strata, int build)
{
    double seconds = 0;
    for (size_t i = 0; i < strata->len; i++) {
        const GPtrArray *runs = g_array_index(strata, Stratum, i).runs[build];
        seconds += runs_time(runs, TIME_SPAN, 0.5) * -expm1(-runs_crowding(runs, 0.75));
    }
    return seconds * NS_PER_SECOND;
}

/* A trace counts the queue for the CPU after a wait as part of the wait. */
static bool may_be_crowding(const PartShift *shift, const GArray *strata)
{
    return shift->part->kind == PART_WAITING &&
           fabs(shift->added) <= WAKING_MARGIN * time_lost(strata, shift->added > 0 ? NEW : OLD);
}

/* An array of PartShift: the significant ones that pass their margins. */
static GArray *find_moved_parts(const GArray *strata, const GPtrArray *parts,
                                const GPtrArray *steady, double significance)
{
    g_autoptr(GArray) paces = find_paces(strata, steady);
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
        if (shift->p_value > significance || fabs(shift->shift) <= shift->margin ||
            shift->added * shift->shift <= 0 || may_be_crowding(shift, strata))
            g_array_remove_index_fast(shifts, i);
    }
    return shifts;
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

GArray *paced_shifts_find(const GArray *strata, const GPtrArray *names, double significance)
{
    g_autoptr(GPtrArray) parts = parts_list(strata, names, significance);
    /* A few changed parts still pull the pace, so it is taken again without them. */
    g_autoptr(GArray) suspects = find_moved_parts(strata, parts, parts, significance);
    g_autoptr(GPtrArray) steady = g_ptr_array_new();
    g_ptr_array_extend(steady, parts, NULL, NULL);
    for (size_t i = 0; i < suspects->len; i++)
        g_ptr_array_remove(steady, (void *)g_array_index(suspects, PartShift, i).part);
    g_autoptr(GArray) shifts = find_moved_parts(strata, parts, steady, significance);
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(MovedFunction));
    for (size_t i = 0; i < names->len; i++)
        add_function(functions, strata, shifts, names->pdata[i]);
    moved_rank(functions, strata_run_nanoseconds(strata, FIGURE_OWN));
    return functions;
}
