/* Profiles from the unmodified program, which runs again and again until there is enough. */
#include "optimize/training.h"

#include "base/clock.h"
#include "formats/bolt/bolt_input.h"
#include "optimize/recording.h"
#include "profile/merge.h"
#include "record/branches/richness.h"
#include "record/probe.h"
#include "symbols/symbolizer.h"

#include <inttypes.h>

enum {
    DEFAULT_TRAINING_BUDGET = 60,
    MOST_RUNS = 2000,
    /* Runs after which a program that has shown nothing is not going to. */
    MOST_EMPTY_RUNS = 20,
    SAMPLE_FREQUENCY = 9973,
    /* Samples are wanted in proportion to the code, between these bounds. */
    CODE_BYTES_PER_SAMPLE = 32,
    FEWEST_SAMPLES = 10000,
    MOST_SAMPLES = 500000,
};

typedef struct {
    double progress; /* 1 or more once there is enough; 0 while there is nothing */
    char text[256];  /* how that was judged */
} Judgement;

typedef Judgement Judge(const Job *job, const Profile *profile);

/* Else a file without a build id could be taken for the installed one, which it stands in for. */
static void identify_original(const Job *job, const StandIn *stand_in, Profile *profile)
{
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        if (!job_is_stand_in(job, stand_in, profile_module(profile, id)->path))
            continue;
        /* The root of a namespace that has ended would keep this run apart from the others. */
        Module *module = &g_array_index(profile->modules, Module, id);
        module->root = NULL;
        module->path = profile_intern(profile, job->options->path);
        profile_set_build_id(profile, id, elf_file_identity(job->elf));
    }
}

static bool record_once(Job *job, StandIn *stand_in, const RecorderOptions *recorder, Profile *sum,
                        GError **error)
{
    TrialCommand command = job_command(job, job_workload(job));
    g_autoptr(Trial) trial = trial_new(&command, stand_in, error);
    g_autoptr(Profile) profile = trial ? record_trial(trial, recorder, job->monitor, error) : NULL;
    if (!profile)
        return false;
    identify_original(job, stand_in, profile);
    profile_merge(sum, profile, &(MergeOptions){.without_ids = true});
    return true;
}

static bool record_enough(Job *job, const RecorderOptions *recorder, Judge *judge,
                          Training *training, GError **error)
{
    StandIn *stand_in = job_stand_in(job, SIDE_ORIGINAL, job->original, error);
    if (!stand_in)
        return false;
    double budget = job->options->training_budget;
    double deadline = monotonic_seconds() + (budget ? budget : DEFAULT_TRAINING_BUDGET);
    g_autoptr(Profile) sum = profile_new();
    Judgement judgement;
    unsigned runs = 0;
    do {
        if (!record_once(job, stand_in, recorder, sum, error))
            return false;
        runs++;
        judgement = judge(job, sum);
        monitor_progress(job->monitor, judgement.progress, "%s", judgement.text);
    } while (judgement.progress < 1 && monotonic_seconds() < deadline &&
             runs < (judgement.progress > 0 ? MOST_RUNS : MOST_EMPTY_RUNS));

    if (judgement.progress == 0)
        return fail(error, ERROR_UNSUPPORTED, "%u runs of the workload showed nothing of %s", runs,
                    job->name);
    monitor_note(job->monitor, "%u %s: %s", runs, runs == 1 ? "run" : "runs", judgement.text);
    if (judgement.progress < 1)
        monitor_warn(job->monitor, "the profile is thinner than %s needs; raise --training-budget",
                     job->name);
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(&(SymbolizerOptions){.offline = true});
    symbolizer_name_profile(symbolizer, sum, NAME_FUNCTIONS);
    job->outcome->training = g_steal_pointer(&sum);
    return train_from_profile(job, job->outcome->training, training, error);
}

static Judgement judge_samples(const Job *job, const Profile *profile)
{
    GElf_Shdr text = {0};
    elf_file_section(job->elf, ".text", &text);
    uint64_t wanted = CLAMP(text.sh_size / CODE_BYTES_PER_SAMPLE, FEWEST_SAMPLES, MOST_SAMPLES);
    uint64_t samples = bolt_coverage(profile, job->elf).samples;
    Judgement judgement = {.progress = (double)samples / (double)wanted};
    snprintf(judgement.text, sizeof judgement.text,
             "%" PRIu64 " samples, where %" PRIu64 " bytes of code call for %" PRIu64, samples,
             text.sh_size, wanted);
    return judgement;
}

bool train_by_samples(Job *job, Training *training, GError **error)
{
    PerfSupport support;
    if (!perf_support_probe(&support, error))
        return false;
    monitor_stage(job->monitor, "Sampling the addresses of %s", job->name);
    RecorderOptions recorder = {.frequency = SAMPLE_FREQUENCY, .user_only = true};
    return record_enough(job, &recorder, judge_samples, training, error);
}

static Judgement judge_branches(const Job *job, const Profile *profile)
{
    Judgement judgement = {.text = "no branches yet"};
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        if (!build_ids_equal(profile_module(profile, id)->build_id, elf_file_identity(job->elf)))
            continue;
        Richness richness = branch_richness(profile, id);
        if (richness.branches == 0)
            continue;
        g_autofree char *text = richness_describe(&richness);
        g_strlcpy(judgement.text, text, sizeof judgement.text);
        judgement.progress = richness.is_enough ? 1 : CLAMP(richness.progress, 0.01, 0.99);
    }
    return judgement;
}

bool train_by_branches(Job *job, Training *training, GError **error)
{
    BranchMethod method = branch_method_probe(NULL, error);
    if (method == BRANCHES_UNAVAILABLE)
        return false;
    monitor_stage(job->monitor, "Taking the branches of %s by %s", job->name,
                  branch_method_name(method));
    RecorderOptions recorder = {
        .frequency = method == BRANCHES_BY_LBR ? SAMPLE_FREQUENCY : FREQUENCY_BESIDE_LOOK_AHEAD,
        .user_only = true,
        .branches = {.wanted = true, .bursts_per_second = TRAINING_BURSTS_PER_SECOND},
    };
    return record_enough(job, &recorder, judge_branches, training, error);
}
