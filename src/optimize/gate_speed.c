#include "optimize/gate_speed.h"

#include "base/clock.h"
#include "optimize/recording.h"
#include "optimize/speed_rule.h"
#include "record/probe.h"

#include <math.h>
#include <sched.h>

enum { DEFAULT_BUDGET = 120 };

static bool has_stand_in(const Job *job, const StandIn *stand_in, GHashTable *paths)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);) {
        if (job_is_stand_in(job, stand_in, path))
            return true;
    }
    return false;
}

/* A file can be opened and never run, say to hash it. perf_event tells, where it is allowed. */
static bool check_candidate_runs(Job *job, const Baseline *baseline, GError **error)
{
    PerfSupport support;
    if (!perf_support_probe(&support, NULL))
        return true;
    StandIn *stand_in = job_stand_in(job, SIDE_ORIGINAL, job->outcome->candidate, error);
    TrialCommand command = baseline_command(job, baseline);
    g_autoptr(Trial) trial = stand_in ? trial_new(&command, stand_in, error) : NULL;
    g_autoptr(GHashTable) mapped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    RecorderOptions recorder = {.user_only = true, .mapped_code = mapped};
    g_autoptr(Profile) profile = trial ? record_trial(trial, &recorder, job->monitor, error) : NULL;
    if (!profile || !baseline_check(job, baseline, SIDE_CANDIDATE, trial, error))
        return false;
    if (job_is_decided(job) || has_stand_in(job, stand_in, mapped))
        return true;
    g_autofree char *reason = job_explain_never_mapped(job, stand_in, baseline->argv);
    outcome_decide(job->outcome, VERDICT_REJECTED, "%s", reason);
    return true;
}

typedef struct {
    Trial *sides[SIDE_COUNT];
} Pair;

static void pair_clear(Pair *pair)
{
    for (Side side = 0; side < SIDE_COUNT; side++)
        g_clear_pointer(&pair->sides[side], trial_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pair, pair_clear)

/*
 * Each run gets a fresh copy, so that the luck of a copy's pages is noise that the interval sees,
 * and not a bias. Runs in turn share one stand-in, so that both have the very same paths.
 */
static bool hold_side(Job *job, const TrialCommand *command, Pair *pair, Side side, Side place,
                      GError **error)
{
    const char *file = side == SIDE_ORIGINAL ? job->original : job->outcome->candidate;
    StandIn *stand_in = job_stand_in(job, place, file, error);
    return stand_in && (pair->sides[side] = trial_new(command, stand_in, error)) &&
           trial_hold(pair->sides[side], error);
}

static bool run_in_turn(Job *job, const TrialCommand *command, const Side *order, Pair *pair,
                        GError **error)
{
    for (size_t turn = 0; turn < SIDE_COUNT; turn++) {
        Side side = order[turn];
        if (!hold_side(job, command, pair, side, SIDE_ORIGINAL, error) ||
            !child_release(pair->sides[side]->child, error) ||
            !trial_wait(pair->sides[side], job->monitor, error))
            return false;
    }
    return true;
}

/* Sharing one core, the two meet the same noise at the same time. */
static bool run_duet(Job *job, const TrialCommand *command, const Side *order, Pair *pair,
                     GError **error)
{
    TrialCommand pinned = *command;
    pinned.child.pin = true;
    pinned.child.cpu = MAX(sched_getcpu(), 0);
    pinned.child.time_limit *= SIDE_COUNT * (double)g_get_num_processors();
    Trial **sides = pair->sides;
    return hold_side(job, &pinned, pair, order[0], SIDE_ORIGINAL, error) &&
           hold_side(job, &pinned, pair, order[1], SIDE_CANDIDATE, error) &&
           child_release(sides[order[0]]->child, error) &&
           child_release(sides[order[1]]->child, error) &&
           trial_wait(sides[order[0]], job->monitor, error) &&
           trial_wait(sides[order[1]], job->monitor, error);
}

/* Times one pair, unless a run of it decides the outcome. */
static bool time_pair(Job *job, const Baseline *baseline, Paired *paired, GError **error)
{
    bool duet = job->options->duet;
    Side first = g_random_boolean() ? SIDE_ORIGINAL : SIDE_CANDIDATE;
    Side order[] = {first, first == SIDE_ORIGINAL ? SIDE_CANDIDATE : SIDE_ORIGINAL};
    TrialCommand command = baseline_command(job, baseline);
    g_auto(Pair) pair = {0};
    if (!(duet ? run_duet : run_in_turn)(job, &command, order, &pair, error))
        return false;

    /* Without a namespace the two of a duet have different paths, which they may print. */
    Baseline expected = *baseline;
    if (duet && !stand_in_uses_namespace(job->stand_ins[SIDE_ORIGINAL]))
        expected.output_hash = NULL;
    double seconds[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++) {
        const Trial *trial = pair.sides[side];
        if (!baseline_check(job, &expected, side, trial, error))
            return false;
        if (job_is_decided(job))
            return true;
        seconds[side] = duet ? trial->result.cpu_seconds : trial->result.wall_seconds;
    }
    TimePair times = {seconds[SIDE_ORIGINAL], seconds[SIDE_CANDIDATE]};
    g_array_append_val(job->outcome->pairs, times);
    paired_add(paired, times.original, times.candidate);
    return true;
}

static void show_progress(const Job *job, const Paired *paired, double fraction)
{
    Speedup speedup = paired_speedup(paired);
    if (isfinite(speedup.high))
        monitor_progress(job->monitor, fraction, "%zu pairs: %+.1f%% (%+.1f%% to %+.1f%%)",
                         paired->count, speedup.estimate * 100, speedup.low * 100,
                         speedup.high * 100);
    else
        monitor_progress(job->monitor, fraction, "%zu pairs", paired->count);
}

static void decide(Job *job, const Paired *paired, double seconds)
{
    Outcome *outcome = job->outcome;
    Speedup speedup = paired_speedup(paired);
    outcome->attempt.speedup = speedup.estimate;
    outcome->attempt.speedup_low = speedup.low;
    outcome->attempt.speedup_high = speedup.high;
    outcome->attempt.timing = job->options->duet ? "duet" : "paired";
    outcome->attempt.pairs = (const TimePair *)outcome->pairs->data;
    outcome->attempt.pair_count = outcome->pairs->len;
    g_autofree char *finding = speed_rule_explain(paired, seconds, job->options->duet);
    outcome_decide(outcome, speed_rule_verdict(paired), "%s; %s", finding, outcome->tested);
}

bool gate_speed(Job *job, const Baseline *baseline, GError **error)
{
    double budget = job->options->budget ? job->options->budget : DEFAULT_BUDGET;
    monitor_stage(job->monitor, "Timing both %s until the interval decides, or for %g s",
                  job->options->duet ? "at once on one core" : "in shuffled pairs", budget);
    if (!check_candidate_runs(job, baseline, error))
        return false;

    Paired paired = {0};
    double started = monotonic_seconds();
    while (!job_is_decided(job)) {
        if (!time_pair(job, baseline, &paired, error))
            return false;
        double seconds = monotonic_seconds() - started;
        show_progress(job, &paired, seconds / budget);
        if (!job_is_decided(job) && speed_rule_stops(&paired, seconds, budget))
            decide(job, &paired, seconds);
    }
    return true;
}
