#include "optimize/pipeline.h"

#include "optimize/eligibility.h"
#include "optimize/gate_speed.h"
#include "optimize/training.h"

/* What the user's commands do with the original. */
typedef struct {
    Baseline workload; /* taken when its output is the test, or when it is what is timed */
    Baseline bench;
} Baselines;

static void baselines_clear(Baselines *baselines)
{
    baseline_clear(&baselines->workload);
    baseline_clear(&baselines->bench);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Baselines, baselines_clear)

/* This comes first, so that a command that cannot serve as a gate wastes no run of BOLT. */
static bool take_baselines(Job *job, Baselines *baselines, GError **error)
{
    const OptimizeOptions *options = job->options;
    char *const *workload = job_workload(job);
    if (!workload)
        return true;
    monitor_stage(job->monitor, "Checking how the original %s behaves", job->name);
    if (!baseline_take(job, workload, !options->test, &baselines->workload, error))
        return false;
    if (job_is_decided(job) || !options->bench || options->bench == workload)
        return true;
    return baseline_take(job, options->bench, false, &baselines->bench, error);
}

static bool describe_file(Outcome *outcome, const char *path, const char **hash,
                          const char **build_id, GError **error)
{
    g_autofree char *digest = file_hash(path, error);
    g_autoptr(ElfFile) file = digest ? elf_file_open(path, error) : NULL;
    if (!file)
        return false;
    *hash = outcome_keep(outcome, digest);
    *build_id = outcome_keep(outcome, elf_file_identity(file));
    return true;
}

static char *run_bolt(Job *job, GError **error)
{
    Outcome *outcome = job->outcome;
    g_auto(Training) training = {0};
    Rewrite rewrite = {0};
    if (training_get(job, &training, error))
        rewriter_rewrite(job->rewriter, &training.file, &rewrite, error);
    outcome->attempt.profile_source = training.source;
    outcome->attempt.bolt_version = outcome_keep(outcome, rewrite.bolt_version);
    outcome->attempt.bolt_flags = outcome_keep(outcome, rewrite.bolt_flags);
    outcome->attempt.bolt_log = outcome_keep(outcome, rewrite.log);
    outcome->attempt.dyno_stats = outcome_keep(outcome, rewrite.dyno_stats);
    return g_strdup(rewrite.candidate);
}

static bool get_candidate(Job *job, GError **error)
{
    Outcome *outcome = job->outcome;
    const char *given = job->options->candidate;
    g_autoptr(GError) cause = NULL;
    g_autofree char *candidate =
        given ? job_copy_file(job, "candidate", given, &cause) : run_bolt(job, &cause);
    if (candidate) {
        outcome->candidate = outcome_keep(outcome, candidate);
        return describe_file(outcome, candidate, &outcome->attempt.candidate_hash,
                             &outcome->attempt.candidate_build_id, error);
    }
    /* These are about the binary: they are kept as a verdict, with BOLT's log. */
    if (!given && (error_is(cause, ERROR_UNSUPPORTED) || error_is(cause, ERROR_LIMIT))) {
        outcome->broke = true;
        outcome_decide(outcome, VERDICT_REJECTED, "%s", cause->message);
        return true;
    }
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool pass_gates(Job *job, const Baselines *baselines, GError **error)
{
    bool has_workload = baselines->workload.argv != NULL;
    if (job->options->test ? !gate_test(job, error)
                           : has_workload && !gate_same_output(job, &baselines->workload, error))
        return false;
    if (job_is_decided(job))
        return true;
    if (has_workload)
        return gate_speed(job, baselines->bench.argv ? &baselines->bench : &baselines->workload,
                          error);
    const char *tested = job->outcome->tested;
    outcome_decide(job->outcome, VERDICT_UNVERIFIED, "there was nothing to time; %s",
                   tested ? tested : "not tested either");
    return true;
}

static bool run_job(Job *job, GError **error)
{
    const OptimizeOptions *options = job->options;
    Attempt *attempt = &job->outcome->attempt;
    if (!describe_file(job->outcome, job->original, &attempt->original_hash,
                       &attempt->original_build_id, error))
        return false;
    if (!options->candidate &&
        !(job->rewriter = rewriter_new(job->name, job->original, job->outcome->scratch->path,
                                       &options->bolt, job->monitor, error)))
        return false;

    g_auto(Baselines) baselines = {0};
    if (!take_baselines(job, &baselines, error))
        return false;
    if (!job_is_decided(job) && !get_candidate(job, error))
        return false;
    return job_is_decided(job) || pass_gates(job, &baselines, error);
}

Outcome *optimize_binary(const OptimizeOptions *options, GError **error)
{
    g_autoptr(Outcome) outcome = outcome_new(options->path);
    Eligibility eligibility;
    if (!eligibility_of_path(options->original ? options->original : options->path, &eligibility,
                             error))
        return NULL;
    /* A ready candidate may have been made in any way, and needs only something to stand in for. */
    if (options->candidate ? eligibility == INELIGIBLE_NOT_A_PROGRAM : eligibility != ELIGIBLE) {
        outcome_decide(outcome, VERDICT_INELIGIBLE, "%s", eligibility_reason(eligibility));
        return g_steal_pointer(&outcome);
    }
    g_autoptr(Job) job = job_new(options, outcome, error);
    return job && run_job(job, error) ? g_steal_pointer(&outcome) : NULL;
}
