#include "cli/deployment.h"
#include "cli/input.h"
#include "cli/optimize_output.h"
#include "cli/optimize_ranking.h"

#include "base/text.h"
#include "deploy/package.h"
#include "deploy/stored.h"
#include "views/attempts.h"

/* One call of the command. */
typedef struct {
    Cli *cli;
    OptimizeArguments arguments;
    Store *store;
    Profile *profile; /* from --from */
    GPtrArray *targets;
    GPtrArray *outputs;    /* for each target, where -o writes it; or NULL */
    GPtrArray *deployable; /* the targets that --deploy may replace */
    Optimization *optimization;
    GArray *rows; /* of ResultRow */
} Invocation;

static void invocation_clear(Invocation *call)
{
    g_clear_pointer(&call->rows, g_array_unref);
    g_clear_pointer(&call->optimization, optimization_free);
    g_clear_pointer(&call->deployable, g_ptr_array_unref);
    g_clear_pointer(&call->outputs, g_ptr_array_unref);
    g_clear_pointer(&call->targets, g_ptr_array_unref);
    g_clear_pointer(&call->profile, profile_free);
    g_clear_pointer(&call->store, store_free);
    optimize_arguments_clear(&call->arguments);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)

static void announce(const OptimizeOptions *options)
{
    const char *twice = options->duet ? ", and twice at once" : "";
    if (options->workload.server) {
        g_autofree char *text = text_join_command(options->workload.server);
        monitor_note(options->monitor, "This server will be started and stopped many times%s: %s",
                     twice, text);
    }
    char *const *commands[] = {options->workload.command, options->bench};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autofree char *text = commands[i] ? text_join_command(commands[i]) : NULL;
        if (text)
            monitor_note(options->monitor, "This will run many times, each to its end%s: %s", twice,
                         text);
    }
}

static void warn_if_unchecked(const OptimizeArguments *arguments)
{
    const OptimizeOptions *options = &arguments->options;
    const char *why = options->candidates ? NULL : rewriter_why_unchecked(&options->bolt);
    if (why && !options->takes_unchecked && (arguments->output || arguments->deploy))
        monitor_warn(options->monitor, "%s, so nothing is written or deployed without --unchecked",
                     why);
}

/* Says why not. */
static bool may_deploy_over(const OptimizeArguments *arguments, const char *path)
{
    const Monitor *monitor = arguments->options.monitor;
    if (arguments->hooks && !hooks_match(arguments->hooks, path)) {
        monitor_warn(monitor, "no hook matches %s, so it is not deployed", path);
        return false;
    }
    if (!arguments->deploy)
        return false;
    if (arguments->binaries->len > 0) {
        package_warn_if_owned(path, monitor);
        return true;
    }
    g_autofree char *package = package_owning(path);
    if (package)
        monitor_warn(monitor,
                     "%s belongs to the package %s and other programs may use it, so it is "
                     "deployed over only if you name it with --binary",
                     path, package);
    return !package;
}

static bool plan_deployment(Invocation *call, GError **error)
{
    call->deployable = g_ptr_array_new();
    for (size_t i = 0; i < call->targets->len; i++) {
        Target *target = call->targets->pdata[i];
        if (!optimize_takes(&call->arguments.options, target) ||
            !may_deploy_over(&call->arguments, target->path))
            continue;
        if (!deploy_check(target->path, error))
            return false;
        g_ptr_array_add(call->deployable, target);
    }
    return true;
}

static bool is_withheld(const Invocation *call, const BinaryResult *result)
{
    return attempt_was_never_checked(&result->attempt) && !call->arguments.options.takes_unchecked;
}

static bool is_usable(const Invocation *call, const BinaryResult *result)
{
    return (result->verdict == VERDICT_ACCEPTED || result->verdict == VERDICT_UNVERIFIED) &&
           !(call->arguments.output && is_withheld(call, result));
}

static bool write_outputs(Invocation *call, GError **error)
{
    for (size_t i = 0; i < call->optimization->count; i++) {
        const BinaryResult *result = &call->optimization->results[i];
        const char *output = call->outputs->pdata[i];
        if (!output || !is_usable(call, result))
            continue;
        if (!optimize_write_output(result, output, error))
            return false;
        g_array_index(call->rows, ResultRow, i).output = output;
        monitor_note(&call->cli->monitor, "Wrote %s", output);
    }
    return true;
}

/* The accepted files were shown to be faster only together, so it is all of them or none. */
static bool deploy_accepted(Invocation *call, GError **error)
{
    const Attempt *attempts[MOST_MEMBERS];
    const char *paths[MOST_MEMBERS];
    size_t count = 0;
    for (size_t i = 0; i < call->optimization->count; i++) {
        const BinaryResult *result = &call->optimization->results[i];
        if (result->verdict != VERDICT_ACCEPTED)
            continue;
        if (is_withheld(call, result) ||
            !g_ptr_array_find(call->deployable, call->targets->pdata[i], NULL))
            return true;
        attempts[count] = &result->attempt;
        paths[count++] = result->attempt.path;
    }
    if (count > 0 &&
        !deploy_attempts(NULL, call->store, attempts, paths, count, &call->cli->monitor, error))
        return false;
    for (size_t i = 0; i < call->optimization->count; i++)
        g_array_index(call->rows, ResultRow, i).deployed =
            call->optimization->results[i].verdict == VERDICT_ACCEPTED;
    for (size_t i = 0; i < count; i++) {
        if (!cli_report_deployed(call->cli, paths[i], error))
            return false;
    }
    return true;
}

static void suggest_next_steps(const Invocation *call)
{
    const Monitor *monitor = &call->cli->monitor;
    const BinaryResult *to_deploy = NULL;
    for (size_t i = 0; i < call->optimization->count; i++) {
        const BinaryResult *result = &call->optimization->results[i];
        if (result->attempt.bolt_log || result->attempt.pair_count)
            monitor_note(monitor, "To see the evidence: perfsmith attempts %" G_GINT64_FORMAT,
                         result->attempt.id);
        if (!to_deploy && result->verdict == VERDICT_ACCEPTED && !call->arguments.deploy)
            to_deploy = result;
    }
    if (!to_deploy)
        return;
    g_autofree char *path = text_join_command((char *[]){(char *)to_deploy->attempt.path, NULL});
    monitor_note(monitor, "To deploy %s: perfsmith deploy %s%s",
                 to_deploy->attempt.set_key ? "the set" : "it", path,
                 attempt_was_never_checked(&to_deploy->attempt) ? " --unchecked" : "");
}

static bool act_on_verdicts(Invocation *call, GError **error)
{
    for (size_t i = 0; i < call->optimization->count; i++)
        g_array_append_val(call->rows, ((ResultRow){&call->optimization->results[i].attempt}));
    /* Each is tried whatever becomes of the other, so that one full disk loses no result. */
    bool written = write_outputs(call, error);
    if (!optimization_store(call->optimization, call->store, written ? error : NULL) || !written ||
        !deploy_accepted(call, error))
        return false;
    suggest_next_steps(call);
    return true;
}

static bool optimize_and_act(Invocation *call, GError **error)
{
    Cli *cli = call->cli;
    OptimizeArguments *arguments = &call->arguments;
    g_auto(Input) input = {.needs_branches = true, .several = arguments->from};
    if ((arguments->from && !(call->profile = input_read(&input, cli, *arguments->from, error))) ||
        !(call->store = store_open(cli->store, error)))
        return false;
    arguments->options.profile = call->profile;
    static const SymbolizerOptions search = {0};
    arguments->options.builds =
        (BuildSources){arguments->profiled, call->store, call->profile ? &search : NULL,
                       .trusts_names = arguments->binaries->len > 0};
    cli_catch_interrupts(cli);
    announce(&arguments->options);
    warn_if_unchecked(arguments);
    if (!(call->targets = optimize_choose_targets(arguments, error)) ||
        !plan_deployment(call, error) ||
        !(call->outputs = optimize_plan_outputs(cli, arguments, call->targets, error)))
        return false;
    call->optimization = optimize(&arguments->options, (const Target *const *)call->targets->pdata,
                                  call->targets->len, error);
    return call->optimization && act_on_verdicts(call, error);
}

static int exit_status(const Invocation *call)
{
    bool any_broke = false;
    for (size_t i = 0; i < call->optimization->count; i++) {
        const BinaryResult *result = &call->optimization->results[i];
        if (call->arguments.deploy ? g_array_index(call->rows, ResultRow, i).deployed
                                   : is_usable(call, result))
            return EXIT_DONE;
        any_broke |= result->broke;
    }
    return any_broke ? EXIT_FAILED : EXIT_ANSWER_IS_NO;
}

static int run(Cli *cli, GError **error)
{
    g_auto(Invocation) call = {.cli = cli, .rows = g_array_new(FALSE, FALSE, sizeof(ResultRow))};
    if (!optimize_arguments_parse(&call.arguments, cli, error))
        return CLI_ERROR;
    bool done = optimize_and_act(&call, error);
    /* What was done before a failure, a deployment above all, must still be told. */
    if (call.rows->len > 0 || (done && cli->format != FORMAT_TABLE)) {
        g_autofree char *text =
            results_render((const ResultRow *)call.rows->data, call.rows->len, cli->format);
        cli_print(cli, "%s", text);
    }
    return done ? exit_status(&call) : CLI_ERROR;
}

static const Command command = {
    .name = "optimize",
    .usage = "[-- CMD...]",
    .summary = "Make the binaries that a command spends its time in faster, and prove it",
    .description = "CMD runs many times. With --server it is the load on that server.\n"
                   "The installed file changes only with --deploy.\n"
                   "The exit status is 3 when all went well and no result was accepted.",
    .takes_format = true,
    .takes_store = true,
    .takes_workload = true,
    .run = run,
};
REGISTER_COMMAND(command);
