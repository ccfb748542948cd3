#include "optimize/gate_speed.h"

#include <math.h>

/* A side of a duet that sleeps for more than this share of its CPU time, plus the seconds, waits.
 */
static const double MOST_SLEEP_SHARE = 0.2;
static const double SLEEP_SECONDS_OF_ANY_PROCESS = 0.005;

/* The server is frozen between these shares of its load's time, which must then grow by the last.
 */
static const double PAUSE_FROM = 0.2;
static const double PAUSE_UNTIL = 0.8;
static const double LEAST_DELAY = 0.1;

static const double SHARE_OF_MIN_GAIN_THAT_ADDS = 1.0 / 3;

void speed_result_clear(SpeedResult *result)
{
    g_clear_pointer(&result->timing, timing_free);
    gate_result_clear(&result->speed);
    gate_result_clear(&result->guards);
}

static bool add_pair(Timing *timing, const Contest *contest, const SpeedRule *rule, GError **error)
{
    if (!timing_add_pair(timing, contest, error))
        return false;
    const Monitor *monitor = contest->testbed->monitor;
    double fraction = timing_seconds(timing) / rule->budget;
    Speedup speedup = paired_speedup(&timing->gain);
    if (isfinite(speedup.high))
        monitor_progress(monitor, fraction, "%zu pairs: %+.1f%% (%+.1f%% to %+.1f%%)",
                         timing->gain.count, speedup.estimate * 100, speedup.low * 100,
                         speedup.high * 100);
    else
        monitor_progress(monitor, fraction, "%zu pairs", timing->gain.count);
    return true;
}

static GateResult judge_guards(const Timing *timing, const Contest *contest, bool is_last_look)
{
    GateResult worst = {0};
    for (size_t i = 0; i < timing->guard_count && worst.status != GATE_FAILED; i++) {
        GateStatus status = guard_rule_status(&timing->guards[i], is_last_look);
        if (status == GATE_PASSED)
            continue;
        gate_result_clear(&worst);
        worst = gate_result(status, "the guarded figure '%s' %s worse, from %.4g to %.4g%s",
                            contest->testbed->options->meter.guards[i],
                            status == GATE_FAILED ? "got" : "may have got",
                            timing_mean(timing, QUANTITY_FIRST_GUARD + i, SIDE_BASE),
                            timing_mean(timing, QUANTITY_FIRST_GUARD + i, SIDE_CHALLENGER),
                            status == GATE_FAILED ? "" : "; a longer --budget would decide it");
    }
    if (timing->guard_count > 0 && !gate_stops(&worst))
        return gate_result(GATE_PASSED, "no guarded figure got worse");
    return worst;
}

static bool sleeps_much(const Timing *timing, Side side)
{
    return timing_mean(timing, QUANTITY_ASLEEP, side) >
           timing_mean(timing, QUANTITY_CPU, side) * MOST_SLEEP_SHARE +
               SLEEP_SECONDS_OF_ANY_PROCESS;
}

static double time_alone(const Timing *timing, Side side)
{
    return timing_mean(timing, QUANTITY_CPU, side) + timing_mean(timing, QUANTITY_ASLEEP, side);
}

/* Less CPU time is no gain if it comes from doing less in a fixed time, or from sleeping more. */
static GateResult doubt_cpu_time(const Timing *timing, const SpeedRule *rule)
{
    Speedup sooner = paired_speedup(&timing->wall);
    bool uses_less = speed_rule_status(rule, &timing->gain) == GATE_PASSED;
    if (uses_less && sooner.high < 0)
        return gate_result(GATE_FAILED, "it uses less CPU time but finishes later, in %zu duets",
                           timing->gain.count);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        if (sleeps_much(timing, side))
            return gate_result(
                GATE_UNDECIDED,
                "--duet compares CPU time, but with the %s the command waits for "
                "%.0f%% of its time; leave out --duet, or name a server with --server",
                side == SIDE_BASE ? "original" : "candidate",
                100 * timing_mean(timing, QUANTITY_ASLEEP, side) / time_alone(timing, side));
    }
    double gain_alone = time_alone(timing, SIDE_BASE) / time_alone(timing, SIDE_CHALLENGER) - 1;
    if (uses_less && (sooner.estimate <= 0 || gain_alone < rule->min_gain))
        return gate_result(GATE_UNDECIDED,
                           "it uses less CPU time but does not finish sooner, in %zu duets; leave "
                           "out --duet, or raise --budget",
                           timing->gain.count);
    return (GateResult){0};
}

static GateResult judge_gain(const Timing *timing, const Contest *contest, const SpeedRule *rule)
{
    GateResult doubt =
        contest_is_by_cpu_time(contest) ? doubt_cpu_time(timing, rule) : (GateResult){0};
    if (gate_stops(&doubt))
        return doubt;
    return (GateResult){speed_rule_status(rule, &timing->gain),
                        speed_rule_explain(rule, &timing->gain, timing_seconds(timing),
                                           contest->testbed->options->duet)};
}

/* Whether more pairs would change nothing. */
static bool is_settled(const SpeedResult *result, const Contest *contest, const SpeedRule *rule)
{
    const Timing *timing = result->timing;
    if (result->guards.status == GATE_FAILED)
        return true;
    if (contest_is_by_cpu_time(contest) &&
        (sleeps_much(timing, SIDE_BASE) || sleeps_much(timing, SIDE_CHALLENGER)))
        return true;
    return speed_rule_stops(rule, &timing->gain, timing_seconds(timing)) &&
           (result->speed.status == GATE_FAILED ||
            (result->speed.status == GATE_PASSED && !gate_stops(&result->guards)));
}

/* A load of fixed length takes as long with any server, so its time shows no gain where one is. */
static bool doubt_load_time(const Contest *contest, const SpeedRule *rule, SpeedResult *result,
                            GError **error)
{
    const Baseline *baseline = contest->baseline;
    double gain = paired_speedup(&result->timing->gain).estimate;
    if (!baseline->workload.server || baseline->has_figure || result->speed.status == GATE_PASSED ||
        fabs(gain) > MAX(rule->min_gain, DEFAULT_MIN_GAIN))
        return true;
    double usual = timing_mean(result->timing, QUANTITY_WALL, SIDE_BASE);
    /* Two loads of fixed work at once take twice as long as one. */
    if (contest->testbed->options->duet)
        usual = MIN(usual, baseline->seconds);
    RunRequest request = baseline_request(baseline, &contest->sides[SIDE_BASE]);
    request.pause_from = usual * PAUSE_FROM;
    request.pause_until = usual * PAUSE_UNTIL;
    g_autoptr(Run) run = run_workload(contest->testbed->runner, &request, error);
    if (!run)
        return false;
    if (run->trial && run->trial->result.wall_seconds < usual * (1 + LEAST_DELAY)) {
        gate_result_clear(&result->speed);
        result->speed = gate_result(
            GATE_UNDECIDED, "the load's time does not depend on the server: it is the same "
                            "when the server is paused; pass --maximize REGEX or --minimize "
                            "REGEX for a figure that it prints, or give it a fixed amount "
                            "of work");
    }
    return true;
}

bool gate_speed(const Contest *contest, const SpeedRule *rule, SpeedResult *result, GError **error)
{
    Timing *timing = result->timing = timing_new();
    for (;;) {
        if (!add_pair(timing, contest, rule, error))
            return false;
        gate_result_clear(&result->speed);
        gate_result_clear(&result->guards);
        if (gate_stops(&timing->misbehaviour))
            return true;
        if (timing->gain.count < FEWEST_PAIRS)
            continue;
        bool is_spent = speed_rule_is_spent(rule, &timing->gain, timing_seconds(timing));
        result->speed = judge_gain(timing, contest, rule);
        result->guards = judge_guards(timing, contest, is_spent);
        if (is_spent || is_settled(result, contest, rule))
            break;
    }
    /* The timing was not long enough for the guards, since there was no gain to guard. */
    if (result->speed.status == GATE_FAILED && result->guards.status != GATE_FAILED)
        gate_result_clear(&result->guards);
    return doubt_load_time(contest, rule, result, error);
}

Timing *time_contribution(const Contest *contest, const SpeedRule *rule, Contribution *contribution,
                          GError **error)
{
    double least = rule->min_gain * SHARE_OF_MIN_GAIN_THAT_ADDS;
    g_autoptr(Timing) timing = timing_new();
    bool is_clear = false;
    Speedup added = {0};
    while (!is_clear && !gate_stops(&timing->misbehaviour) &&
           !speed_rule_is_spent(rule, &timing->gain, timing_seconds(timing))) {
        if (!add_pair(timing, contest, rule, error))
            return NULL;
        added = paired_speedup(&timing->gain);
        is_clear = timing->gain.count >= FEWEST_PAIRS &&
                   (added.high < least || (added.low > 0 && added.estimate >= least));
    }
    if (added.estimate < least)
        *contribution = ADDS_NOTHING;
    else
        *contribution = is_clear ? ADDS_SOMETHING : ADDS_PERHAPS;
    return g_steal_pointer(&timing);
}
