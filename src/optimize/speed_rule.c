#include "optimize/speed_rule.h"

#include <math.h>

/* A decided gain is measured on for a little while, until its interval is this narrow. */
static const double NARROW_WIDTH = 0.04;
static const double NARROWING_SECONDS = 12;

/* A tail latency differs this much between equal servers, however long they are measured. */
static const double GUARD_TOLERANCE = 0.05;
/* Timing goes on while a guarded figure may be worse by more than this. */
static const double GUARD_DOUBT = 0.25;
/* At the budget's end, a figure that looks no worse passes unless it may be this much worse. */
static const double GUARD_LAST_DOUBT = 1;

enum { MOST_PAIRS = 20000 };

bool speed_rule_is_spent(const SpeedRule *rule, const Paired *paired, double seconds)
{
    return paired->count >= FEWEST_PAIRS &&
           (seconds >= rule->budget || paired->count >= MOST_PAIRS);
}

bool speed_rule_stops(const SpeedRule *rule, const Paired *paired, double seconds)
{
    if (paired->count < FEWEST_PAIRS)
        return false;
    Speedup speedup = paired_speedup(paired);
    if (speed_rule_is_spent(rule, paired, seconds) || speedup.high < rule->min_gain)
        return true;
    bool narrow = speedup.high - speedup.low <= NARROW_WIDTH;
    return speedup.low >= rule->min_gain && (narrow || seconds >= NARROWING_SECONDS);
}

GateStatus speed_rule_status(const SpeedRule *rule, const Paired *paired)
{
    Speedup speedup = paired_speedup(paired);
    if (speedup.estimate >= rule->min_gain && speedup.low > 0)
        return GATE_PASSED;
    return speedup.high < rule->min_gain ? GATE_FAILED : GATE_UNDECIDED;
}

static void append_remedy(GString *reason, const SpeedRule *rule, const Paired *paired,
                          double seconds, bool duet)
{
    bool looks_faster = paired_speedup(paired).estimate >= rule->min_gain;
    size_t needed = paired_needed(paired, looks_faster ? 0 : rule->min_gain);
    if (needed > 0 && needed <= MOST_PAIRS)
        g_string_append_printf(reason, "; about %zu pairs (--budget %.0f) would decide it", needed,
                               ceil(seconds / (double)paired->count * (double)needed));
    else
        g_string_append(reason, "; a steadier benchmark or a quieter machine would decide it");
    if (!duet)
        g_string_append(reason, ", or --duet if the command can run twice at once");
}

char *speed_rule_explain(const SpeedRule *rule, const Paired *paired, double seconds, bool duet)
{
    GateStatus status = speed_rule_status(rule, paired);
    GString *reason = g_string_new(NULL);
    if (status == GATE_PASSED)
        g_string_append(reason, "faster");
    else if (status == GATE_UNDECIDED)
        g_string_append(reason, "too noisy to tell");
    else if (paired_speedup(paired).high < 0)
        g_string_append(reason, "slower");
    else
        g_string_printf(reason, "less than %g%% faster", rule->min_gain * 100);
    g_string_append_printf(reason, " in %zu %s", paired->count, duet ? "duets" : "paired runs");
    if (status == GATE_UNDECIDED)
        append_remedy(reason, rule, paired, seconds, duet);
    return g_string_free(reason, FALSE);
}

GateStatus guard_rule_status(const Paired *paired, bool is_last_look)
{
    Speedup gain = paired_speedup(paired);
    if (gain.estimate < 1 / (1 + GUARD_TOLERANCE) - 1)
        return gain.high < 0 ? GATE_FAILED : GATE_UNDECIDED;
    double doubt = is_last_look ? GUARD_LAST_DOUBT : GUARD_DOUBT;
    return gain.low > 1 / (1 + doubt) - 1 ? GATE_PASSED : GATE_UNDECIDED;
}
