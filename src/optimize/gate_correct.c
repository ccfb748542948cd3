#include "optimize/gate_correct.h"

#include "base/text.h"
#include "trial/open_watch.h"

enum {
    DEFAULT_TEST_TIME_LIMIT = 10 * 60,
    KEPT_TEST_OUTPUT = 64 << 10,
    /* A run that takes this many times the original's time, plus the seconds, is hanging. */
    HANG_FACTOR = 10,
    HANG_SECONDS = 10,
};

void baseline_clear(Baseline *baseline)
{
    g_clear_pointer(&baseline->output_hash, g_free);
}

TrialCommand baseline_command(const Job *job, const Baseline *baseline)
{
    TrialCommand command = job_command(job, baseline->argv);
    command.child.time_limit = baseline->seconds * HANG_FACTOR + HANG_SECONDS;
    return command;
}

static void reject_never_mapped(Job *job, const Trial *trial, char *const *argv)
{
    g_autofree char *reason = job_explain_never_mapped(job, trial->stand_in, argv);
    outcome_decide(job->outcome, VERDICT_REJECTED, "%s", reason);
}

static void decide_difference(Job *job, const Baseline *baseline, Side side, const char *how)
{
    g_autofree char *command = text_join_command(baseline->argv);
    if (side == SIDE_CANDIDATE)
        outcome_decide(job->outcome, VERDICT_REJECTED, "wrong: with the candidate, %s %s", command,
                       how);
    else
        outcome_decide(job->outcome, VERDICT_UNDECIDED,
                       "the original differs from itself: run again, %s %s; %s", command, how,
                       baseline->output_hash ? "give --test to say what is correct"
                                             : "give a --bench that can be repeated");
}

bool baseline_check(Job *job, const Baseline *baseline, Side side, const Trial *trial,
                    GError **error)
{
    if (trial->result.timed_out || child_exit_code(&trial->result) != baseline->exit_code) {
        g_autofree char *how = trial_describe(trial);
        decide_difference(job, baseline, side, how);
    } else if (!trial->opened) {
        reject_never_mapped(job, trial, baseline->argv);
    } else if (baseline->output_hash) {
        g_autofree char *hash = trial_output_hash(trial, error);
        if (!hash)
            return false;
        if (!g_str_equal(hash, baseline->output_hash))
            decide_difference(job, baseline, side, "printed something else");
    }
    return true;
}

/* Both sides use one stand-in here, so that a program that prints its own path agrees. */
static Trial *run_with(Job *job, const TrialCommand *command, const char *file, GError **error)
{
    StandIn *stand_in = job_stand_in(job, SIDE_ORIGINAL, file, error);
    return stand_in ? trial_run(command, stand_in, job->monitor, error) : NULL;
}

static bool check_run(Job *job, const Baseline *baseline, Side side, GError **error)
{
    TrialCommand command = baseline_command(job, baseline);
    const char *file = side == SIDE_ORIGINAL ? job->original : job->outcome->candidate;
    g_autoptr(Trial) trial = run_with(job, &command, file, error);
    return trial && baseline_check(job, baseline, side, trial, error);
}

/* Some programs, such as grep and diff, answer with their status. A benchmark has no answer. */
static bool check_original_works(const Job *job, const Trial *trial, char *const *argv,
                                 GError **error)
{
    if (child_succeeded(&trial->result))
        return true;
    g_autofree char *failure = explain_failed_run(trial);
    if (trial_was_cut_short(trial) || !trial->opened || argv == job->options->bench)
        return fail(error, ERROR_FAILED, "with the original %s, %s", job->name, failure);
    monitor_warn(job->monitor, "%s; the candidate must do the same", failure);
    return true;
}

bool baseline_take(Job *job, char *const *argv, bool with_output, Baseline *baseline,
                   GError **error)
{
    TrialCommand command = job_command(job, argv);
    g_autoptr(Trial) trial = run_with(job, &command, job->original, error);
    if (!trial || !check_original_works(job, trial, argv, error))
        return false;
    *baseline = (Baseline){
        .argv = argv,
        .exit_code = child_exit_code(&trial->result),
        .seconds = trial->result.wall_seconds,
    };
    if (!trial->opened) {
        reject_never_mapped(job, trial, argv);
        return true;
    }
    if (!with_output)
        return true;
    if (lseek(trial->output, 0, SEEK_END) == 0)
        monitor_warn(job->monitor,
                     "%s prints nothing, so only its exit status shows that the candidate is "
                     "correct; --test can check more",
                     argv[0]);
    baseline->output_hash = trial_output_hash(trial, error);
    return baseline->output_hash && check_run(job, baseline, SIDE_ORIGINAL, error);
}

bool gate_same_output(Job *job, const Baseline *baseline, GError **error)
{
    monitor_stage(job->monitor, "Comparing the candidate's output with the original's");
    job->outcome->tested = "same output and exit status";
    return check_run(job, baseline, SIDE_CANDIDATE, error);
}

/* `in_place`, unless NULL, is the stand-in that the test meets at the installed path. */
static bool run_test(Job *job, StandIn *in_place, GError **error)
{
    const OptimizeOptions *options = job->options;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)options->test);
    g_strv_builder_add_many(words, stand_in_path(job->stand_ins[SIDE_ORIGINAL]),
                            stand_in_path(job->stand_ins[SIDE_CANDIDATE]), NULL);
    g_auto(GStrv) argv = g_strv_builder_end(words);

    TrialCommand command = job_command(job, argv);
    command.input = NULL;
    command.child.time_limit =
        options->test_time_limit ? options->test_time_limit : DEFAULT_TEST_TIME_LIMIT;
    g_autoptr(Trial) trial = trial_run(&command, in_place, job->monitor, error);
    if (!trial)
        return false;

    g_autofree char *output = output_tail(trial->output, KEPT_TEST_OUTPUT);
    g_autofree char *errors = output_tail(trial->errors, KEPT_TEST_OUTPUT);
    g_autofree char *both = g_strconcat(output, errors, NULL);
    job->outcome->attempt.test_output = outcome_keep(job->outcome, both);
    if (*g_strchomp(both))
        monitor_note(job->monitor, "%s", both);
    if (!child_succeeded(&trial->result)) {
        g_autofree char *how = trial_describe(trial);
        outcome_decide(job->outcome, VERDICT_REJECTED, "wrong: the test %s %s", argv[0], how);
    }
    return true;
}

bool gate_test(Job *job, GError **error)
{
    g_autofree char *test = text_join_command(job->options->test);
    g_autofree char *tested = g_strconcat("passed ", test, NULL);
    monitor_stage(job->monitor, "Testing the candidate with %s", test);
    job->outcome->tested = outcome_keep(job->outcome, tested);

    if (!job_stand_in(job, SIDE_ORIGINAL, job->original, error))
        return false;
    StandIn *candidate = job_stand_in(job, SIDE_CANDIDATE, job->outcome->candidate, error);
    AUTO_FD int installed = open_watch_start(job->options->path, NULL);
    if (!candidate || !run_test(job, NULL, error))
        return false;
    if (job_is_decided(job) || stand_in_was_opened(candidate))
        return true;
    if (installed < 0 || open_watch_take(installed) == 0) {
        monitor_warn(job->monitor, "%s never opened the candidate, its last argument", test);
        return true;
    }
    monitor_note(job->monitor,
                 "the test ran the installed %s; running it again, with the "
                 "candidate in its place",
                 job->name);
    return run_test(job, candidate, error);
}
