#include "optimize/gate_compare.h"

#include "base/text.h"

static GateResult result_of_varying_output(const Baseline *baseline)
{
    g_autofree char *command = text_join_command(baseline->workload.command);
    g_autofree char *fault = g_strconcat(command, " printed something else", NULL);
    return result_of_unsteady_original(fault, "give --test to say what is correct");
}

bool gate_compare_prepare(const Testbed *testbed, Baseline *baseline, Strictness strictness,
                          GateResult *result, GError **error)
{
    const Behaviour *expected = baseline->expected;
    if (strictness == COMPARE_ENDING)
        return true;
    /* A load tool's report never repeats, and its runs are long. */
    bool has_nothing_to_repeat = expected->tool && strictness == COMPARE_BUT_TIMINGS &&
                                 expected->files && g_hash_table_size(expected->files) == 0;
    if (baseline->runs < 2 && !has_nothing_to_repeat &&
        !baseline_repeat(baseline, testbed, result, error))
        return false;
    /* Where figures are wanted, the timing can still tell the user something. */
    if (!gate_stops(result) && strictness == COMPARE_EVERYTHING && !expected->output_hash &&
        !baseline->has_figure)
        *result = result_of_varying_output(baseline);
    return true;
}

static OutputComparison choose_output(const Behaviour *expected, Strictness strictness)
{
    return strictness == COMPARE_ENDING
               ? OUTPUT_NOT_COMPARED
               : behaviour_choose_comparison(expected, strictness == COMPARE_BUT_TIMINGS);
}

/* NULL if it agrees. */
static char *find_difference(const Behaviour *expected, const Behaviour *seen, const Run *run,
                             Strictness strictness)
{
    const char *command = run->trial->command;
    if (behaviour_fails_more(expected, seen))
        return g_strdup_printf("%.3g%% of the requests of %s failed", seen->failed_share * 100,
                               command);
    if (!behaviour_output_agrees(expected, seen, choose_output(expected, strictness)))
        return g_strconcat(command, " printed something else", NULL);
    g_autoptr(GPtrArray) files = behaviour_differing_files(expected, seen);
    if (strictness == COMPARE_ENDING || files->len == 0)
        return NULL;
    g_autofree char *how = behaviour_describe_file(expected, seen, files->pdata[0]);
    return g_strdup_printf("%s %s", command, how);
}

/* Not those that are passed over: others may be adding to a log or a database meanwhile. */
static void undo_spoiled_files(const Behaviour *expected, const Run *run)
{
    if (!run->files || !expected->files)
        return;
    Behaviour written = {.files = run->files};
    g_autoptr(GPtrArray) files = behaviour_differing_files(expected, &written);
    for (size_t i = 0; i < files->len; i++)
        write_watch_undo(run->write_watch, files->pdata[i]);
}

static GateResult result_of_agreement(const Testbed *testbed, const Baseline *baseline,
                                      const Behaviour *seen, Strictness strictness)
{
    const Behaviour *expected = baseline->expected;
    if (strictness == COMPARE_ENDING)
        return (GateResult){GATE_PASSED};
    if (strictness == COMPARE_EVERYTHING && !expected->output_hash)
        return result_of_varying_output(baseline);
    if (strictness == COMPARE_EVERYTHING && expected->prints_nothing &&
        (!expected->files || g_hash_table_size(expected->files) == 0))
        monitor_warn(testbed->monitor,
                     "%s prints nothing, so only its exit status shows that the candidate is "
                     "correct; --test can check more",
                     baseline->workload.command[0]);
    OutputComparison met = behaviour_output_agrees(expected, seen, OUTPUT_WHOLE)
                               ? OUTPUT_WHOLE
                               : choose_output(expected, strictness);
    return (GateResult){GATE_PASSED, behaviour_describe_agreement(expected, met)};
}

/* A date in the output, or in a file's name, may have moved on since the original ran. */
static bool judge(const Testbed *testbed, Baseline *baseline, const Run *run, const Behaviour *seen,
                  Strictness strictness, GateResult *result, GError **error)
{
    g_autofree char *suspicion = find_difference(baseline->expected, seen, run, strictness);
    if (suspicion) {
        undo_spoiled_files(baseline->expected, run);
        if (!baseline_repeat(baseline, testbed, result, error))
            return false;
        if (gate_stops(result))
            return true;
    }
    g_autofree char *fault = find_difference(baseline->expected, seen, run, strictness);
    *result = fault ? result_of_wrong_candidate(fault)
                    : result_of_agreement(testbed, baseline, seen, strictness);
    return true;
}

bool gate_compare(const Testbed *testbed, Baseline *baseline, const Variant *variant,
                  Strictness strictness, Comparison *comparison, GError **error)
{
    *comparison = (Comparison){.ran = baseline->ran};
    if (!gate_compare_prepare(testbed, baseline, strictness, &comparison->result, error))
        return false;
    if (gate_stops(&comparison->result))
        return true;
    RunRequest request = baseline_request(baseline, variant);
    request.watches_code = true;
    request.watches_files = request.backs_up_files = strictness != COMPARE_ENDING;
    g_autoptr(Run) run = run_workload(testbed->runner, &request, error);
    g_auto(Observation) seen = {0};
    if (!run || !baseline_observe(baseline, testbed, run, &seen, error))
        return false;
    if (seen.fault) {
        undo_spoiled_files(baseline->expected, run);
        comparison->result = result_of_wrong_candidate(seen.fault);
        return true;
    }
    comparison->ran = run->ran;
    if (!judge(testbed, baseline, run, seen.behaviour, strictness, &comparison->result, error))
        return false;
    /* Over many runs, a line that has repeated by chance would fail to. */
    OutputComparison output = choose_output(baseline->expected, strictness);
    comparison->output = output == OUTPUT_REPEATED_LINES ? OUTPUT_NOT_COMPARED : output;
    return true;
}
