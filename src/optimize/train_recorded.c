#include "optimize/train_recorded.h"

#include "base/clock.h"
#include "profile/merge.h"
#include "record/probe.h"
#include "symbols/symbolizer.h"

enum {
    DEFAULT_TRAINING_BUDGET = 60,
    MOST_RUNS = 2000,
    /* Runs after which a program that has shown nothing is not going to. */
    MOST_EMPTY_RUNS = 20,
    SAMPLE_FREQUENCY = 9973,
    /* A server takes a while to start, so each instance is loaded for this long. */
    SECONDS_PER_INSTANCE = 4,
};

static bool choose_recorder(const Testbed *testbed, const char *names, LayoutBasis basis,
                            RecorderOptions *recorder, GError **error)
{
    *recorder = (RecorderOptions){.frequency = SAMPLE_FREQUENCY, .user_only = true};
    PerfSupport support;
    if (!perf_support_probe(&support, error))
        return false;
    if (basis == BY_SAMPLES) {
        monitor_stage(testbed->monitor, "Sampling the addresses of %s", names);
        return true;
    }
    BranchMethod method = branch_method_probe(NULL, error);
    if (method == BRANCHES_UNAVAILABLE)
        return false;
    monitor_stage(testbed->monitor, "Taking the branches of %s by %s", names,
                  branch_method_name(method));
    if (method == BRANCHES_BY_LOOK_AHEAD)
        recorder->frequency = FREQUENCY_BESIDE_LOOK_AHEAD;
    recorder->branches =
        (BranchOptions){.wanted = true, .bursts_per_second = TRAINING_BURSTS_PER_SECOND};
    return true;
}

/* Else a file without a build id could be taken for the installed one, which it stands in for. */
static void identify_originals(const Testbed *testbed, Profile *profile)
{
    const StandIn *stand_in = testbed->runner->stand_ins[FIRST_SLOT];
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        Module *module = &g_array_index(profile->modules, Module, id);
        for (size_t place = 0; place < testbed->count; place++) {
            if (!stand_in_is_mapped_as(stand_in, place, module->path))
                continue;
            /* The root of a namespace that has ended would keep this run apart from the others. */
            module->root = NULL;
            module->path = profile_intern(profile, testbed->members[place].target->path);
            profile_set_build_id(profile, id, elf_file_identity(testbed->members[place].elf));
        }
    }
}

static bool record_once(const Testbed *testbed, const RunRequest *request, Profile *sum,
                        GError **error)
{
    g_autoptr(Run) run = run_workload(testbed->runner, request, error);
    if (!run)
        return false;
    if (run_server_failure(run))
        return fail(error, ERROR_FAILED, "while it was recorded, %s", run_server_failure(run));
    identify_originals(testbed, run->profile);
    profile_merge(sum, run->profile, &(MergeOptions){.without_ids = true});
    return true;
}

/* That of the member which has least, leaving out those with nothing if `skips_empty`. */
static Sufficiency judge_thinnest(const Testbed *testbed, Members members, const Profile *profile,
                                  LayoutBasis basis, bool skips_empty)
{
    Sufficiency thinnest = {1};
    FOR_EACH_MEMBER (place, members) {
        Sufficiency own = profile_sufficiency(profile, testbed->members[place].elf, basis);
        if ((own.progress > 0 || !skips_empty) &&
            (own.progress < thinnest.progress || !*thinnest.text))
            thinnest = own;
    }
    return thinnest;
}

Profile *train_by_recording(const Testbed *testbed, Members members, LayoutBasis basis,
                            GError **error)
{
    g_autofree char *names = testbed_names(testbed, members);
    RecorderOptions recorder;
    if (!choose_recorder(testbed, names, basis, &recorder, error))
        return NULL;
    double budget = testbed->options->training_budget;
    budget = budget ? budget : DEFAULT_TRAINING_BUDGET;
    Workload workload = options_workload(testbed->options);
    RunRequest request = {&workload, &testbed->originals, .recorder = &recorder,
                          .recorded_seconds = MIN(budget, SECONDS_PER_INSTANCE)};

    double deadline = monotonic_seconds() + budget;
    g_autoptr(Profile) sum = profile_new();
    Sufficiency thinnest;
    unsigned runs = 0;
    do {
        if (!record_once(testbed, &request, sum, error))
            return NULL;
        runs++;
        thinnest = judge_thinnest(testbed, members, sum, basis, runs >= MOST_EMPTY_RUNS);
        monitor_progress(testbed->monitor, thinnest.progress, "%s", thinnest.text);
    } while (thinnest.progress < 1 && monotonic_seconds() < deadline && runs < MOST_RUNS);

    if (*thinnest.text)
        monitor_note(testbed->monitor, "%u %s: %s", runs, runs == 1 ? "run" : "runs",
                     thinnest.text);
    if (thinnest.progress > 0 && thinnest.progress < 1)
        monitor_warn(testbed->monitor,
                     "the profile is thinner than %s needs; raise --training-budget", names);
    recorder_warn_of_losses(sum, testbed->monitor);
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(&(SymbolizerOptions){.offline = true});
    symbolizer_name_profile(symbolizer, sum, NAME_FUNCTIONS);
    return g_steal_pointer(&sum);
}
