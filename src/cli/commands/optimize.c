#include "cli/deployment.h"
#include "cli/input.h"
#include "cli/optimize_targets.h"

#include "base/text.h"
#include "deploy/stored.h"
#include "optimize/eligibility.h"
#include "optimize/lineage.h"
#include "views/attempts.h"

#include <sys/stat.h>

typedef struct {
    Cli *cli;
    OptimizeArguments arguments;
    Store *store;
    Profile *profile; /* from --from */
    Table *results;
    GPtrArray *outputs; /* the files that -o has been given so far */
    bool any_yes;
    bool any_broke;
} Session;

static void session_clear(Session *session)
{
    optimize_arguments_clear(&session->arguments);
    g_clear_pointer(&session->store, store_free);
    g_clear_pointer(&session->profile, profile_free);
    g_clear_pointer(&session->results, table_free);
    g_clear_pointer(&session->outputs, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

static char *output_path(const Session *session, const char *binary)
{
    const OptimizeArguments *arguments = &session->arguments;
    if (arguments->top == 1 && !g_file_test(arguments->output, G_FILE_TEST_IS_DIR) &&
        !g_str_has_suffix(arguments->output, "/"))
        return g_strdup(arguments->output);
    g_autofree char *name = g_path_get_basename(binary);
    char *path = g_build_filename(arguments->output, name, NULL);
    if (!g_ptr_array_find_with_equal_func(session->outputs, path, g_str_equal, NULL))
        return path;
    /* Another binary of this run has the same name. */
    g_free(path);
    return g_build_filename(arguments->output, binary, NULL);
}

static bool is_file(const char *path, const struct stat *file)
{
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

static bool command_names(char *const *argv, const struct stat *file)
{
    g_autofree char *program = argv ? g_find_program_in_path(argv[0]) : NULL;
    for (; argv && *argv; argv++) {
        if (is_file(*argv, file))
            return true;
    }
    return is_file(program, file);
}

/* The hottest file may be a library, where the user thought of the program that loads it. */
static bool is_input(const Session *session, const OptimizeOptions *options,
                     const struct stat *file)
{
    return is_file(options->original, file) || is_file(session->arguments.from, file) ||
           command_names(options->workload, file) || command_names(options->bench, file) ||
           command_names(options->test, file);
}

static bool prepare_output(const Session *session, const OptimizeOptions *options,
                           const char *output, GError **error)
{
    struct stat existing;
    if (stat(output, &existing) == 0) {
        if (is_file(options->path, &existing))
            return fail(error, ERROR_USAGE,
                        "-o would replace %s itself; use --deploy, which keeps the original",
                        options->path);
        if (is_input(session, options, &existing))
            return fail(error, ERROR_USAGE,
                        "-o would replace %s, which this run uses, with the optimized %s; name "
                        "another file",
                        output, options->path);
        if (!S_ISREG(existing.st_mode))
            return fail(error, ERROR_USAGE, "-o %s is not a regular file", output);
    }
    g_autofree char *folder = g_path_get_dirname(output);
    if (g_mkdir_with_parents(folder, 0777) < 0 || access(folder, W_OK) < 0)
        return fail_errno(error, "cannot write in %s", folder);
    return true;
}

static bool write_output(Session *session, const Outcome *outcome, const char *output,
                         GError **error)
{
    struct stat installed;
    mode_t mode = stat(outcome->attempt.path, &installed) == 0 ? installed.st_mode & 0777 : 0777;
    if (!file_copy(outcome->candidate, output, mode, error))
        return false;
    g_ptr_array_add(session->outputs, g_strdup(output));
    monitor_note(&session->cli->monitor, "Wrote %s. Do not strip it: that breaks BOLT's output.",
                 output);
    return true;
}

static void suggest_next_step(const Session *session, const Outcome *outcome)
{
    const Monitor *monitor = &session->cli->monitor;
    const Attempt *attempt = &outcome->attempt;
    g_autofree char *path = text_join_command((char *[]){(char *)attempt->path, NULL});
    if (attempt->bolt_log || attempt->pair_count)
        monitor_note(monitor, "To see the evidence: perfsmith attempts %" G_GINT64_FORMAT,
                     attempt->id);
    if (outcome->verdict == VERDICT_ACCEPTED && !session->arguments.deploy)
        monitor_note(monitor, "To deploy it: perfsmith deploy %s", path);
}

/* Keeps, writes and deploys what the verdict allows. */
static bool act_on(Session *session, Outcome *outcome, const char *output, bool may_deploy,
                   GError **error)
{
    const Attempt *attempt = &outcome->attempt;
    bool accepted = outcome->verdict == VERDICT_ACCEPTED;
    bool usable = accepted || outcome->verdict == VERDICT_UNVERIFIED;
    /* Each is tried whatever becomes of the other, so that one full disk loses no result. */
    bool written = usable && output && write_output(session, outcome, output, error);
    outcome_store(outcome, session->store, *error ? NULL : error);
    bool deployed =
        accepted && may_deploy && !*error &&
        deploy_attempt(NULL, session->store, attempt, attempt->path, &session->cli->monitor, error);
    results_table_add(session->results, attempt, written ? output : NULL, deployed);
    if (*error || (deployed && !cli_report_deployed(session->cli, attempt->path, error)))
        return false;
    suggest_next_step(session, outcome);
    session->any_yes |= session->arguments.deploy ? deployed : usable;
    session->any_broke |= outcome->broke;
    return true;
}

static Outcome *run_pipeline(Session *session, OptimizeOptions options, GError **error)
{
    g_autoptr(Scratch) scratch = scratch_new(NULL, error);
    if (!scratch)
        return NULL;
    g_autofree char *profiled = scratch_path(scratch, "profiled");
    bool found = false;
    if (session->profile && !lineage_fetch_profiled(session->store, session->profile,
                                                    options.original, profiled, &found, error))
        return NULL;
    options.profile = session->profile;
    options.optimized = found ? profiled : NULL;
    return optimize_binary(&options, error);
}

static bool optimize_one(Session *session, const char *path, GError **error)
{
    const OptimizeArguments *arguments = &session->arguments;
    const Monitor *monitor = &session->cli->monitor;
    g_autoptr(Deployment) deployment = NULL;
    if (!deploy_find(NULL, path, monitor, &deployment, error))
        return false;
    if (deployment)
        monitor_note(monitor, "%s is deployed; starting from its original", path);

    OptimizeOptions options = arguments->options;
    options.path = path;
    options.original = deployment ? deployment->original : path;
    Eligibility eligibility;
    if (!eligibility_of_path(options.original, &eligibility, error))
        return false;
    bool will_run = eligibility == ELIGIBLE || options.candidate;

    const Hook *hook = arguments->hooks ? hooks_match(arguments->hooks, path) : NULL;
    char *hook_command[] = {hook ? hook->script : NULL, NULL};
    if (hook)
        options.test = hook_command;
    else if (arguments->hooks && will_run)
        monitor_warn(monitor, "no hook matches %s, so it is not deployed", path);

    bool may_deploy = will_run && arguments->deploy && (hook || !arguments->hooks);
    g_autofree char *output = will_run && arguments->output ? output_path(session, path) : NULL;
    if ((may_deploy && !deploy_check(path, error)) ||
        (output && !prepare_output(session, &options, output, error)))
        return false;
    g_autoptr(Outcome) outcome = run_pipeline(session, options, error);
    return outcome && act_on(session, outcome, output, may_deploy, error);
}

static void announce(const Session *session)
{
    const OptimizeOptions *options = &session->arguments.options;
    char *const *commands[] = {options->workload, options->bench};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autofree char *text = commands[i] ? text_join_command(commands[i]) : NULL;
        if (text)
            monitor_note(options->monitor, "This will run many times, each to its end%s: %s",
                         options->duet ? ", and twice at once" : "", text);
    }
}

static bool optimize_all(Session *session, GError **error)
{
    Cli *cli = session->cli;
    g_auto(Input) input = {0};
    const char *from = session->arguments.from;
    if ((from && !(session->profile = input_read(&input, cli, from, error))) ||
        !(session->store = store_open(cli->store, error)))
        return false;
    cli_catch_interrupts(cli);
    announce(session);
    g_autoptr(GPtrArray) paths =
        optimize_choose_targets(&session->arguments, session->profile, error);
    for (size_t i = 0; paths && i < paths->len; i++) {
        if (!optimize_one(session, paths->pdata[i], error))
            return false;
    }
    return paths != NULL;
}

static int run(Cli *cli, GError **error)
{
    g_auto(Session) session = {
        .cli = cli,
        .results = results_table_new(),
        .outputs = g_ptr_array_new_with_free_func(g_free),
    };
    if (!optimize_arguments_parse(&session.arguments, cli, error))
        return CLI_ERROR;
    bool done = optimize_all(&session, error);
    /* What was done before a failure, a deployment above all, must still be told. */
    if (table_row_count(session.results) > 0 || (done && cli->format != FORMAT_TABLE))
        cli_print_table(cli, session.results, "results");
    if (!done)
        return CLI_ERROR;
    if (session.any_yes)
        return EXIT_DONE;
    return session.any_broke ? EXIT_FAILED : EXIT_ANSWER_IS_NO;
}

static const Command command = {
    .name = "optimize",
    .usage = "[-- CMD...]",
    .summary = "Make the binaries that a command spends its time in faster, and prove it",
    .description = "CMD runs many times. The installed file changes only with --deploy.\n"
                   "The exit status is 3 when all went well and no result was accepted.",
    .takes_format = true,
    .takes_store = true,
    .takes_workload = true,
    .run = run,
};
REGISTER_COMMAND(command);
