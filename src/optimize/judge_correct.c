#include "optimize/judge_correct.h"

#include "optimize/gate_test.h"

void baselines_clear(Baselines *baselines)
{
    if (baselines->benchmark != baselines->workload)
        g_clear_pointer(&baselines->benchmark, baseline_free);
    g_clear_pointer(&baselines->workload, baseline_free);
}

static void drop_unrun(const Testbed *testbed, const Baseline *baseline, Members ran,
                       Findings *findings)
{
    FOR_EACH_MEMBER (place, findings->open & ~ran) {
        g_auto(GateResult) never = result_of_never_mapped(baseline, testbed, place);
        findings_apply(findings, member_bit(place), GATE_COMPARISON, &never);
    }
}

static Baseline *take_baseline(const Testbed *testbed, const Workload *workload, Findings *findings,
                               GError **error)
{
    Baseline *baseline = baseline_take(testbed, workload, error);
    if (baseline)
        drop_unrun(testbed, baseline, baseline->ran, findings);
    return baseline;
}

static Members members_with_a_test(const Testbed *testbed)
{
    Members tested = 0;
    for (size_t place = 0; place < testbed->count; place++) {
        g_auto(GStrv) test = member_test(testbed, place);
        tested |= test ? member_bit(place) : 0;
    }
    return tested;
}

bool judge_originals(const Testbed *testbed, bool will_be_checked, Baselines *baselines,
                     Findings *findings, GError **error)
{
    const OptimizeOptions *options = testbed->options;
    Workload workload = options_workload(options);
    Workload benchmark = options_benchmark(options);
    if (!workload.command || options->skips_timing)
        return true;
    g_autofree char *names = testbed_names(testbed, findings->open);
    monitor_stage(testbed->monitor, "Checking how the original %s %s", names,
                  testbed->count == 1 ? "behaves" : "behave");
    if (!(baselines->workload = take_baseline(testbed, &workload, findings, error)))
        return false;
    Members untested = findings->open & ~members_with_a_test(testbed);
    Strictness strictness = will_be_checked ? COMPARE_BUT_TIMINGS : COMPARE_EVERYTHING;
    g_auto(GateResult) repeats = {0};
    if (untested &&
        !gate_compare_prepare(testbed, baselines->workload, strictness, &repeats, error))
        return false;
    findings_apply(findings, untested, GATE_COMPARISON, &repeats);
    if (benchmark.command == workload.command || !findings->open)
        baselines->benchmark = baselines->workload;
    else
        baselines->benchmark = take_baseline(testbed, &benchmark, findings, error);
    return baselines->benchmark != NULL;
}

/* Sets `proven` to those whose test has run them and passed. */
static bool run_tests(const Testbed *testbed, const Variant *candidates, Findings *findings,
                      Members *proven, GError **error)
{
    FOR_EACH_MEMBER (place, findings->open) {
        g_auto(GStrv) test = member_test(testbed, place);
        TestResult tested = {0};
        if (test && !gate_test(testbed, place, test, candidates->files[place], &tested, error))
            return false;
        findings->of[place].test_output = tested.output;
        findings_apply(findings, member_bit(place), GATE_TEST, &tested.result);
        *proven |= tested.result.status == GATE_PASSED ? member_bit(place) : 0;
        gate_result_clear(&tested.result);
    }
    return true;
}

typedef struct {
    const Testbed *testbed;
    Baseline *baseline;
    const Variant *candidates;
    Members proven;
    Members checked;
} Comparer;

static bool compare(const Comparer *comparer, Members members, Comparison *comparison,
                    GError **error)
{
    Members unproven = members & ~comparer->proven;
    Strictness strictness = COMPARE_ENDING;
    if (unproven)
        strictness = unproven & ~comparer->checked ? COMPARE_EVERYTHING : COMPARE_BUT_TIMINGS;
    const Testbed *testbed = comparer->testbed;
    Variant variant = variant_with(&testbed->originals, comparer->candidates, members);
    return gate_compare(testbed, comparer->baseline, &variant, strictness, comparison, error);
}

static bool drop_those_wrong_alone(const Comparer *comparer, Findings *findings, GError **error)
{
    FOR_EACH_MEMBER (place, findings->open) {
        Comparison alone;
        if (!compare(comparer, member_bit(place), &alone, error))
            return false;
        if (alone.result.status == GATE_FAILED)
            findings_apply(findings, member_bit(place), GATE_COMPARISON, &alone.result);
        gate_result_clear(&alone.result);
    }
    return true;
}

/* One wrong member does not take the others with it. */
static bool compare_set(const Comparer *comparer, Findings *findings, Comparison *comparison,
                        GError **error)
{
    Members set = findings->open;
    if (!compare(comparer, set, comparison, error))
        return false;
    if (comparison->result.status != GATE_FAILED || members_count(set) == 1)
        return true;
    if (!drop_those_wrong_alone(comparer, findings, error))
        return false;
    if (findings->open == set || !findings->open)
        return true;
    gate_result_clear(&comparison->result);
    return compare(comparer, findings->open, comparison, error);
}

static bool run_comparison(const Comparer *comparer, Findings *findings, OutputComparison *output,
                           GError **error)
{
    Comparison comparison = {0};
    bool done = compare_set(comparer, findings, &comparison, error);
    g_auto(GateResult) result = comparison.result;
    if (!done)
        return false;
    *output = comparison.output;
    /* Without a test such a candidate cannot be accepted, but its figures are worth having. */
    if (result.status == GATE_UNDECIDED && comparer->baseline->has_figure)
        findings_note(findings, findings->open, GATE_COMPARISON, &result);
    else if (result.evidence)
        findings_apply(findings, findings->open, GATE_COMPARISON, &result);
    drop_unrun(comparer->testbed, comparer->baseline, comparison.ran, findings);
    return true;
}

bool judge_correctness(const Testbed *testbed, const Variant *candidates, Members checked,
                       Baselines *baselines, Findings *findings, OutputComparison *timed_output,
                       GError **error)
{
    Comparer comparer = {testbed, .candidates = candidates, .checked = checked};
    if (!run_tests(testbed, candidates, findings, &comparer.proven, error))
        return false;
    Workload workload = options_workload(testbed->options);
    bool needs_comparison = workload.command && (findings->open & ~comparer.proven);
    if (needs_comparison) {
        monitor_stage(testbed->monitor, "Comparing what the workload does with the original");
        if (!baselines->workload &&
            !(baselines->workload = take_baseline(testbed, &workload, findings, error)))
            return false;
        comparer.baseline = baselines->workload;
        if (findings->open && !run_comparison(&comparer, findings, timed_output, error))
            return false;
    }
    if (!findings->open || !baselines->benchmark ||
        (needs_comparison && baselines->benchmark == baselines->workload))
        return true;
    /* All that is asked of the benchmark is that it runs the candidates, and ends as before. */
    comparer.baseline = baselines->benchmark;
    comparer.proven = findings->open;
    return run_comparison(&comparer, findings, timed_output, error);
}

static bool run_if_it_writes(const Testbed *testbed, const Baseline *baseline, GError **error)
{
    const Behaviour *expected = baseline ? baseline->expected : NULL;
    if (!expected || (expected->files && g_hash_table_size(expected->files) == 0 &&
                      g_hash_table_size(expected->passed_over) == 0))
        return true;
    RunRequest request = baseline_request(baseline, &testbed->originals);
    g_autoptr(Run) run = run_workload(testbed->runner, &request, error);
    return run != NULL;
}

bool leave_original_output(const Testbed *testbed, const Baselines *baselines, GError **error)
{
    return (baselines->benchmark == baselines->workload ||
            run_if_it_writes(testbed, baselines->benchmark, error)) &&
           run_if_it_writes(testbed, baselines->workload, error);
}
