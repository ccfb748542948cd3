#include "optimize/timing.h"

#include "base/clock.h"

#include <math.h>

Timing *timing_new(void)
{
    Timing *timing = g_new0(Timing, 1);
    timing->pairs = g_array_new(FALSE, FALSE, sizeof(TimePair));
    timing->started = monotonic_seconds();
    return timing;
}

void timing_free(Timing *timing)
{
    gate_result_clear(&timing->misbehaviour);
    g_array_unref(timing->pairs);
    g_free(timing);
}

double timing_seconds(const Timing *timing)
{
    return monotonic_seconds() - timing->started;
}

double timing_mean(const Timing *timing, Quantity quantity, Side side)
{
    return timing->sums[quantity][side] / (double)timing->gain.count;
}

bool contest_is_by_cpu_time(const Contest *contest)
{
    const Baseline *baseline = contest->baseline;
    return contest->testbed->options->duet && !baseline->has_figure && !baseline->workload.server;
}

typedef struct {
    Run *runs[SIDE_COUNT];
    Observation seen[SIDE_COUNT];
} Pair;

static void pair_clear(Pair *pair)
{
    for (Side side = 0; side < SIDE_COUNT; side++) {
        g_clear_pointer(&pair->runs[side], run_free);
        observation_clear(&pair->seen[side]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pair, pair_clear)

/*
 * Each run gets fresh copies and a fresh server, so that the luck of their pages is noise that the
 * interval sees, and not a bias.
 */
static bool run_in_turn(const Contest *contest, const Side *order, Pair *pair, GError **error)
{
    for (size_t turn = 0; turn < SIDE_COUNT; turn++) {
        RunRequest request = baseline_request(contest->baseline, &contest->sides[order[turn]]);
        if (!(pair->runs[order[turn]] = run_workload(contest->testbed->runner, &request, error)))
            return false;
    }
    return true;
}

static bool run_at_once(const Contest *contest, const Side *order, Pair *pair, GError **error)
{
    bool by_cpu_time = contest_is_by_cpu_time(contest);
    RunRequest requests[SLOT_COUNT];
    for (Slot slot = 0; slot < SLOT_COUNT; slot++) {
        requests[slot] = baseline_request(contest->baseline, &contest->sides[order[slot]]);
        requests[slot].time_limit *= SIDE_COUNT * (double)g_get_num_processors();
        requests[slot].watches_sleep = by_cpu_time;
    }
    Run *runs[SLOT_COUNT] = {0};
    bool done = run_duet(contest->testbed->runner, requests, !by_cpu_time, runs, error);
    for (Slot slot = 0; slot < SLOT_COUNT; slot++)
        pair->runs[order[slot]] = runs[slot];
    return done;
}

/* NULL if the run did as the baseline. */
static char *find_fault(const Contest *contest, const Run *run, const Observation *seen, Side side)
{
    if (seen->fault || !run->trial)
        return g_strdup(seen->fault);
    const Behaviour *expected = contest->baseline->expected;
    if (side == SIDE_CHALLENGER && behaviour_fails_more(expected, seen->behaviour))
        return g_strdup_printf("%.3g%% of the requests of %s failed",
                               seen->behaviour->failed_share * 100, run->trial->command);
    /* Without a namespace the two of a duet have different paths, which they may print. */
    bool paths_differ =
        contest->testbed->options->duet && !runner_uses_namespaces(contest->testbed->runner);
    if (paths_differ || behaviour_output_agrees(expected, seen->behaviour, contest->output))
        return NULL;
    return g_strconcat(run->trial->command, " printed something else", NULL);
}

static bool observe_pair(const Contest *contest, Pair *pair, GateResult *misbehaviour,
                         GError **error)
{
    for (Side side = 0; side < SIDE_COUNT && !gate_stops(misbehaviour); side++) {
        const Run *run = pair->runs[side];
        /* In a duet, no load runs if either server fails. */
        if (!run->trial && !run_server_failure(run))
            continue;
        if (!baseline_observe(contest->baseline, contest->testbed, run, &pair->seen[side], error))
            return false;
        g_autofree char *fault = find_fault(contest, run, &pair->seen[side], side);
        if (fault && side == SIDE_CHALLENGER)
            *misbehaviour = result_of_wrong_candidate(fault);
        else if (fault)
            *misbehaviour = result_of_unsteady_original(
                fault, pair->seen[side].fault ? "give a --bench that can be repeated"
                                              : "give --test to say what is correct");
    }
    return true;
}

static void add_quantities(Timing *timing, Side side, const Run *run, const Reading *reading)
{
    LoadReport report = reading->has_report ? reading->report : (LoadReport){NULL, NAN, NAN, NAN};
    double values[QUANTITY_COUNT] = {
        [QUANTITY_DECISIVE] = reading->decisive.value,
        [QUANTITY_THROUGHPUT] = report.throughput,
        [QUANTITY_LATENCY] = report.latency_ms,
        [QUANTITY_P99] = report.p99_ms,
        [QUANTITY_WALL] = run->trial->result.wall_seconds,
        [QUANTITY_CPU] = run->trial->result.cpu_seconds,
        [QUANTITY_ASLEEP] = run->asleep_seconds,
        [QUANTITY_SERVER_CPU] = run->server ? run->server_cpu_seconds : NAN,
        [QUANTITY_SERVER_MEMORY] = run->server ? (double)run->server_bytes : NAN,
    };
    for (size_t i = 0; i < reading->guard_count; i++)
        values[QUANTITY_FIRST_GUARD + i] = reading->guards[i].value;
    for (Quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++)
        timing->sums[quantity][side] += values[quantity];
}

static Figure deciding_figure(const Contest *contest, const Run *run, const Reading *reading)
{
    const ChildResult *result = &run->trial->result;
    if (contest->baseline->has_figure)
        return reading->decisive;
    return (Figure){contest_is_by_cpu_time(contest) ? result->cpu_seconds : result->wall_seconds};
}

static void add_pair(Timing *timing, const Contest *contest, const Pair *pair)
{
    Figure deciding[SIDE_COUNT];
    double costs[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++) {
        const Reading *reading = &pair->seen[side].reading;
        add_quantities(timing, side, pair->runs[side], reading);
        deciding[side] = deciding_figure(contest, pair->runs[side], reading);
        costs[side] =
            deciding[side].more_is_better ? 1 / deciding[side].value : deciding[side].value;
    }
    g_array_append_val(timing->pairs, ((TimePair){costs[SIDE_BASE], costs[SIDE_CHALLENGER]}));
    paired_add(&timing->gain, figure_ratio(deciding[SIDE_BASE], deciding[SIDE_CHALLENGER]), 1);
    paired_add(&timing->wall, pair->runs[SIDE_BASE]->trial->result.wall_seconds,
               pair->runs[SIDE_CHALLENGER]->trial->result.wall_seconds);
    const Reading *base = &pair->seen[SIDE_BASE].reading;
    const Reading *challenger = &pair->seen[SIDE_CHALLENGER].reading;
    timing->guard_count = base->guard_count;
    for (size_t i = 0; i < base->guard_count; i++)
        paired_add(&timing->guards[i], figure_ratio(base->guards[i], challenger->guards[i]), 1);
}

static Side other_side(Side side)
{
    return side == SIDE_BASE ? SIDE_CHALLENGER : SIDE_BASE;
}

bool timing_add_pair(Timing *timing, const Contest *contest, GError **error)
{
    bool duet = contest->testbed->options->duet;
    /* Who starts a duet has a lead, which every second pair gives back. */
    bool gives_back = duet && timing->gain.count % 2 == 1;
    Side by_lot = g_random_boolean() ? SIDE_BASE : SIDE_CHALLENGER;
    timing->first = gives_back ? other_side(timing->first) : by_lot;
    Side order[] = {timing->first, other_side(timing->first)};
    g_auto(Pair) pair = {0};
    if (!(duet ? run_at_once : run_in_turn)(contest, order, &pair, error) ||
        !observe_pair(contest, &pair, &timing->misbehaviour, error))
        return false;
    if (!gate_stops(&timing->misbehaviour))
        add_pair(timing, contest, &pair);
    return true;
}

static void add_figure(GString *figures, const Timing *timing, Quantity quantity, const char *name,
                       const char *unit)
{
    AttemptFigure figure = {name, unit, timing_mean(timing, quantity, SIDE_BASE),
                            timing_mean(timing, quantity, SIDE_CHALLENGER)};
    if (!isnan(figure.original) && !isnan(figure.candidate))
        attempt_figures_append(figures, &figure);
}

char *timing_figures(const Timing *timing, const Contest *contest)
{
    const MeterOptions *meter = &contest->testbed->options->meter;
    const char *decisive = meter->maximize ? meter->maximize : meter->minimize;
    g_autoptr(GString) figures = g_string_new(NULL);
    if (decisive)
        add_figure(figures, timing, QUANTITY_DECISIVE, decisive, "");
    add_figure(figures, timing, QUANTITY_THROUGHPUT, "throughput", "/s");
    add_figure(figures, timing, QUANTITY_LATENCY, "latency", "ms");
    add_figure(figures, timing, QUANTITY_P99, "p99 latency", "ms");
    for (size_t i = 0; i < timing->guard_count; i++)
        add_figure(figures, timing, QUANTITY_FIRST_GUARD + i, meter->guards[i], "");
    if (contest->baseline->workload.server)
        add_figure(figures, timing, QUANTITY_WALL, "time of the load", "s");
    add_figure(figures, timing, QUANTITY_SERVER_CPU, "server's CPU time", "s");
    add_figure(figures, timing, QUANTITY_SERVER_MEMORY, "server's memory", "bytes");
    return figures->len > 0 ? g_strdup(figures->str) : NULL;
}
