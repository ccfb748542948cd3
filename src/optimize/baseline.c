#include "optimize/baseline.h"

#include "base/text.h"

#include <math.h>

/* A run that takes this many times the original's time, plus the seconds, is hanging. */
enum { HANG_FACTOR = 10, HANG_SECONDS = 10 };

static bool is_timed(const Testbed *testbed, const Workload *workload)
{
    return workload->command == options_benchmark(testbed->options).command;
}

/* Some programs, such as grep and diff, answer with their status. A load has no answer. */
static bool check_original_works(const Testbed *testbed, const Workload *workload, const Run *run,
                                 GError **error)
{
    if (!run_server_failure(run) && child_succeeded(&run->trial->result))
        return true;
    g_autofree char *failure = run_describe(run);
    if (run->guess == GUESS_SERVER)
        return fail(error, ERROR_USAGE, "%s", failure);
    if (run->server || trial_was_cut_short(run->trial) || !run->ran ||
        workload->command == testbed->options->bench) {
        g_autofree char *names = testbed_names(testbed, members_all(testbed->count));
        return fail(error, ERROR_FAILED, "with the original %s, %s", names, failure);
    }
    monitor_warn(testbed->monitor, "%s; the candidate must do the same", failure);
    return true;
}

static char *describe_missing(const Run *run, const Reading *reading)
{
    g_autofree char *words = trial_last_words(run->trial);
    if (!reading->missing)
        return g_strdup_printf("%s printed no report; it last printed: %s", run->trial->command,
                               words);
    return g_strdup_printf("%s printed no number for '%s'; it last printed: %s",
                           run->trial->command, reading->missing, words);
}

static bool take_first_run(Baseline *baseline, const Testbed *testbed, const Run *run,
                           GError **error)
{
    Reading reading = meter_read(testbed->meter, run);
    if (reading.missing && is_timed(testbed, &baseline->workload)) {
        g_autofree char *missing = describe_missing(run, &reading);
        return fail(error, ERROR_FAILED, "%s", missing);
    }
    baseline->runs = 1;
    baseline->seconds = run->trial->result.wall_seconds;
    baseline->has_figure = is_timed(testbed, &baseline->workload) && !isnan(reading.decisive.value);
    baseline->ran = run->ran;
    baseline->advice = g_strdup(run->advice);
    baseline->expected = behaviour_of(run, testbed->meter, &reading, error);
    if (baseline->expected && baseline->expected->failed_share > 0)
        monitor_warn(testbed->monitor, "with the original, %.3g%% of %s's requests failed",
                     baseline->expected->failed_share * 100, baseline->expected->tool);
    return baseline->expected != NULL;
}

Baseline *baseline_take(const Testbed *testbed, const Workload *workload, GError **error)
{
    g_autoptr(Baseline) baseline = g_new0(Baseline, 1);
    baseline->workload = *workload;
    RunRequest request = {workload, &testbed->originals, .watches_code = true,
                          .watches_files = true, .guesses = testbed->options->advises};
    g_autoptr(Run) run = run_workload(testbed->runner, &request, error);
    if (!run || !check_original_works(testbed, workload, run, error) ||
        !take_first_run(baseline, testbed, run, error))
        return NULL;
    return g_steal_pointer(&baseline);
}

void baseline_free(Baseline *baseline)
{
    g_clear_pointer(&baseline->expected, behaviour_free);
    g_free(baseline->advice);
    g_free(baseline);
}

RunRequest baseline_request(const Baseline *baseline, const Variant *variant)
{
    return (RunRequest){&baseline->workload, variant,
                        baseline->seconds * HANG_FACTOR + HANG_SECONDS};
}

void observation_clear(Observation *observation)
{
    g_clear_pointer(&observation->behaviour, behaviour_free);
    g_clear_pointer(&observation->fault, g_free);
}

bool baseline_observe(const Baseline *baseline, const Testbed *testbed, const Run *run,
                      Observation *observation, GError **error)
{
    if (run_server_failure(run) || run->trial->result.timed_out ||
        child_exit_code(&run->trial->result) != baseline->expected->exit_code) {
        g_autofree char *how = run->trial ? trial_describe(run->trial) : NULL;
        observation->fault = run_server_failure(run)
                                 ? g_strdup(run_server_failure(run))
                                 : g_strdup_printf("%s %s", run->trial->command, how);
        return true;
    }
    const Reading *reading = &observation->reading;
    observation->reading = meter_read(testbed->meter, run);
    if (!(observation->behaviour = behaviour_of(run, testbed->meter, reading, error)))
        return false;
    if ((reading->missing && is_timed(testbed, &baseline->workload)) ||
        (baseline->has_figure && isnan(reading->decisive.value)))
        observation->fault = describe_missing(run, reading);
    return true;
}

bool baseline_repeat(Baseline *baseline, const Testbed *testbed, GateResult *result, GError **error)
{
    RunRequest request = baseline_request(baseline, &testbed->originals);
    request.watches_files = true;
    g_autoptr(Run) run = run_workload(testbed->runner, &request, error);
    g_auto(Observation) seen = {0};
    if (!run || !baseline_observe(baseline, testbed, run, &seen, error))
        return false;
    baseline->runs++;
    if (seen.fault)
        *result = result_of_unsteady_original(seen.fault, "give a command that can be repeated");
    else
        behaviour_narrow(baseline->expected, seen.behaviour);
    return true;
}

GateResult result_of_wrong_candidate(const char *fault)
{
    return gate_result(GATE_FAILED, "the candidate is wrong: with it, %s", fault);
}

GateResult result_of_unsteady_original(const char *fault, const char *remedy)
{
    return gate_result(GATE_UNDECIDED,
                       "the original does not behave the same twice: on another run, %s; %s", fault,
                       remedy);
}

GateResult result_of_never_mapped(const Baseline *baseline, const Testbed *testbed, size_t place)
{
    g_autofree char *command = text_join_command(workload_subject(&baseline->workload));
    const char *advice = baseline->advice ? baseline->advice
                                          : "it must start the program itself, and not talk to "
                                            "one that is running; --server names a server";
    const char *without_namespace =
        "; without a mount namespace, a script must start a static or musl program as "
        "\"$PERFSMITH_STAND_IN\"";
    return gate_result(GATE_FAILED, "never mapped: %s did not run %s; %s%s", command,
                       testbed->members[place].target->path, advice,
                       runner_uses_namespaces(testbed->runner) ? "" : without_namespace);
}
