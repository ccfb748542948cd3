#include "optimize/speed_rule.h"

#include <math.h>

/* A decided gain is measured on for a little while, until its interval is this narrow. */
static const double NARROW_WIDTH = 0.04;
static const double NARROWING_SECONDS = 12;

enum { MOST_PAIRS = 20000 };

bool speed_rule_stops(const Paired *paired, double seconds, double budget)
{
    if (paired->count < FEWEST_PAIRS)
        return false;
    Speedup speedup = paired_speedup(paired);
    if (seconds >= budget || paired->count >= MOST_PAIRS || speedup.high < LEAST_GAIN)
        return true;
    bool narrow = speedup.high - speedup.low <= NARROW_WIDTH;
    return speedup.low >= LEAST_GAIN && (narrow || seconds >= NARROWING_SECONDS);
}

Verdict speed_rule_verdict(const Paired *paired)
{
    Speedup speedup = paired_speedup(paired);
    if (speedup.estimate >= LEAST_GAIN && speedup.low > 0)
        return VERDICT_ACCEPTED;
    return speedup.high < LEAST_GAIN ? VERDICT_REJECTED : VERDICT_UNDECIDED;
}

static void append_remedy(GString *reason, const Paired *paired, double seconds, bool duet)
{
    bool looks_faster = paired_speedup(paired).estimate >= LEAST_GAIN;
    size_t needed = paired_needed(paired, looks_faster ? 0 : LEAST_GAIN);
    if (needed > 0 && needed <= MOST_PAIRS)
        g_string_append_printf(reason, "; about %zu pairs (--budget %.0f) would decide it", needed,
                               ceil(seconds / (double)paired->count * (double)needed));
    else
        g_string_append(reason, "; a steadier benchmark or a quieter machine would decide it");
    if (!duet)
        g_string_append(reason, ", or --duet if the command can run twice at once");
}

char *speed_rule_explain(const Paired *paired, double seconds, bool duet)
{
    Speedup speedup = paired_speedup(paired);
    Verdict verdict = speed_rule_verdict(paired);
    const char *finding = "too noisy to tell";
    if (verdict == VERDICT_ACCEPTED)
        finding = "faster";
    else if (verdict == VERDICT_REJECTED)
        finding = speedup.high < 0 ? "slower" : "less than 3% faster";
    GString *reason = g_string_new(NULL);
    g_string_printf(reason, "%s in %zu %s", finding, paired->count, duet ? "duets" : "paired runs");
    if (verdict == VERDICT_UNDECIDED)
        append_remedy(reason, paired, seconds, duet);
    return g_string_free(reason, FALSE);
}
