#include "optimize/judge_speed.h"

#include "optimize/gate_speed.h"

enum { DEFAULT_BUDGET = 120 };

typedef struct {
    Contest contest; /* without its sides */
    SpeedRule rule;
    const Variant *candidates;
} Judge;

/* `base` with the candidates of `before`, against `base` with those of `after`. */
static Contest contest_of(const Judge *judge, const Variant *base, Members before, Members after)
{
    Contest contest = judge->contest;
    contest.sides[SIDE_BASE] = variant_with(base, judge->candidates, before);
    contest.sides[SIDE_CHALLENGER] = variant_with(base, judge->candidates, after);
    return contest;
}

static void drop_member(const Judge *judge, size_t place, const char *finding, Findings *findings)
{
    g_autofree char *others =
        testbed_names(judge->contest.testbed, findings->open & ~member_bit(place));
    g_auto(GateResult) dropped =
        gate_result(GATE_FAILED, "dropped from the set: %s to %s", finding, others);
    findings_apply(findings, member_bit(place), GATE_SPEED, &dropped);
}

/* Drops those that add nothing, coldest first, and sets `unclear` to those that may. */
static bool weigh_members(const Judge *judge, Findings *findings, Members *unclear, GError **error)
{
    const Testbed *testbed = judge->contest.testbed;
    SpeedRule rule = judge->rule;
    rule.budget /= (double)members_count(findings->open);
    for (size_t place = testbed->count; place-- > 0 && members_count(findings->open) > 1;) {
        if (!members_have(findings->open, place))
            continue;
        monitor_stage(testbed->monitor, "Timing the set with and without %s",
                      testbed->members[place].name);
        Contest contest = contest_of(judge, &testbed->originals,
                                     findings->open & ~member_bit(place), findings->open);
        Contribution contribution;
        g_autoptr(Timing) timing = time_contribution(&contest, &rule, &contribution, error);
        if (!timing)
            return false;
        if (gate_stops(&timing->misbehaviour)) {
            findings_apply(findings, findings->open, GATE_COMPARISON, &timing->misbehaviour);
            return true;
        }
        findings_note_timing(findings, member_bit(place), timing, &contest);
        if (contribution == ADDS_NOTHING)
            drop_member(judge, place, "it adds nothing", findings);
        else if (contribution == ADDS_PERHAPS)
            *unclear |= member_bit(place);
    }
    return true;
}

static bool time_set(const Judge *judge, const Contest *contest, Members set, const char *against,
                     SpeedResult *result, GError **error)
{
    const Testbed *testbed = contest->testbed;
    const char *how = "in shuffled pairs";
    if (testbed->options->duet)
        how = contest->baseline->workload.server ? "both at once on the same cores"
                                                 : "both at once on one core";
    g_autofree char *names = testbed_names(testbed, set);
    monitor_stage(testbed->monitor,
                  "Timing %s against %s, %s, until the interval decides or for %g s", names,
                  against, how, judge->rule.budget);
    return gate_speed(contest, &judge->rule, result, error);
}

static bool has_passed(const SpeedResult *result)
{
    return result->speed.status == GATE_PASSED && !gate_stops(&result->guards);
}

static void apply_to_set(const Contest *contest, const SpeedResult *result, Findings *findings)
{
    Members set = findings->open;
    if (gate_stops(&result->timing->misbehaviour)) {
        findings_apply(findings, set, GATE_COMPARISON, &result->timing->misbehaviour);
        return;
    }
    findings_note_timing(findings, set, result->timing, contest);
    findings_apply(findings, set, GATE_GUARDS, &result->guards);
    FOR_EACH_MEMBER (place, set) {
        g_autofree char *others = testbed_names(contest->testbed, set & ~member_bit(place));
        g_auto(GateResult) speed =
            *others ? gate_result(result->speed.status, "together with %s, %s", others,
                                  result->speed.evidence)
                    : gate_result(result->speed.status, "%s", result->speed.evidence);
        findings_apply(findings, member_bit(place), GATE_SPEED, &speed);
    }
}

/* Members that were not shown to add anything stay only if the rest do not pass without them. */
static bool time_against_originals(const Judge *judge, Members unclear, Findings *findings,
                                   GError **error)
{
    const Variant *originals = &judge->contest.testbed->originals;
    Members clear = findings->open & ~unclear;
    g_auto(SpeedResult) result = {0};
    Contest contest = contest_of(judge, originals, 0, clear);
    if (clear && clear != findings->open &&
        !time_set(judge, &contest, clear, "the original", &result, error))
        return false;
    if (has_passed(&result)) {
        FOR_EACH_MEMBER (place, findings->open & unclear)
            drop_member(judge, place, "it was not shown to add anything", findings);
    } else {
        speed_result_clear(&result);
        contest = contest_of(judge, originals, 0, findings->open);
        if (!time_set(judge, &contest, findings->open, "the original", &result, error))
            return false;
    }
    apply_to_set(&contest, &result, findings);
    return true;
}

static GateResult result_against_deployed(const SpeedResult *result)
{
    const Timing *timing = result->timing;
    if (gate_stops(&timing->misbehaviour))
        return gate_result(timing->misbehaviour.status, "against the deployed file, %s",
                           timing->misbehaviour.evidence);
    const GateResult *deciding = gate_stops(&result->guards) ? &result->guards : &result->speed;
    return gate_result(deciding->status, "against the deployed file %+.1f%%: %s",
                       paired_speedup(&timing->gain).estimate * 100, deciding->evidence);
}

/* A deployed file that was never checked is to be replaced, whatever its speed. */
static bool time_against_deployed(const Judge *judge, Members checked, Findings *findings,
                                  GError **error)
{
    const Testbed *testbed = judge->contest.testbed;
    Variant in_service = testbed->originals;
    bool has_rival = false;
    for (size_t place = 0; place < testbed->count; place++) {
        const Member *member = &testbed->members[place];
        bool is_due = member->target->deployed_was_never_checked && members_have(checked, place);
        if (!member->deployed || is_due)
            continue;
        in_service.files[place] = member->deployed;
        has_rival |= members_have(findings->open, place);
    }
    if (!has_rival)
        return true;
    Contest contest = contest_of(judge, &in_service, 0, findings->open);
    g_auto(SpeedResult) result = {0};
    if (!time_set(judge, &contest, findings->open, "what is deployed", &result, error))
        return false;
    g_auto(GateResult) deployed = result_against_deployed(&result);
    findings_apply(findings, findings->open, GATE_DEPLOYED, &deployed);
    return true;
}

bool judge_speed(const Testbed *testbed, const Baseline *benchmark, OutputComparison output,
                 const Variant *candidates, Members checked, Findings *findings, GError **error)
{
    const OptimizeOptions *options = testbed->options;
    const Judge judge = {
        .contest = {testbed, benchmark, output},
        .rule = {options->min_gain, options->budget ? options->budget : DEFAULT_BUDGET},
        .candidates = candidates,
    };
    Members unclear = 0;
    if (!weigh_members(&judge, findings, &unclear, error))
        return false;
    if (findings->open && !time_against_originals(&judge, unclear, findings, error))
        return false;
    return time_against_deployed(&judge, checked, findings, error);
}
