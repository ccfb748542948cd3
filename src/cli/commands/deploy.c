#include "cli/deployment.h"
#include "cli/quantities.h"
#include "deploy/choose.h"
#include "deploy/installed.h"
#include "deploy/package.h"
#include "deploy/stored.h"

typedef struct {
    char **candidates;
    gint64 attempt;
    gboolean unchecked;
} Options;

static void options_clear(Options *options)
{
    g_strfreev(options->candidates);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static bool check_usage(const Cli *cli, const Options *options, GError **error)
{
    if (options->candidates && options->attempt > 0)
        return fail(error, ERROR_USAGE, "give --candidate or --attempt, not both");
    if (options->candidates && g_strv_length(options->candidates) != cli->argument_count)
        return fail(error, ERROR_USAGE, "give one --candidate for each PATH, in the same order");
    if (options->attempt > 0 && cli->argument_count > 1)
        return fail(error, ERROR_USAGE, "--attempt goes with one PATH");
    return cli_check_range("--attempt", options->attempt, 1, INT64_MAX, error);
}

static bool report_all(Cli *cli, char *const *paths, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (!cli_report_deployed(cli, paths[i], error))
            return false;
    }
    return true;
}

static void warn_of_packages(Cli *cli, char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *resolved = installed_resolve(paths[i]);
        package_warn_if_owned(resolved, &cli->monitor);
    }
}

static bool deploy_from_store(Cli *cli, const Options *options, GError **error)
{
    g_autoptr(Store) store = store_open_read_only(cli->store, error);
    if (!store)
        return false;
    g_autoptr(Choice) choice = choice_new(NULL, store, options->unchecked, &cli->monitor);
    for (char **path = cli->arguments; *path; path++) {
        bool is_chosen = options->attempt > 0 ? choose_by_id(choice, *path, options->attempt, error)
                                              : choose_newest(choice, *path, error);
        if (!is_chosen)
            return false;
    }
    const GPtrArray *paths = choice->paths;
    if (!choose_rest_of_sets(choice, error))
        return false;
    warn_of_packages(cli, (char *const *)paths->pdata, paths->len);
    return deploy_attempts(NULL, store, (const Attempt *const *)choice->attempts->pdata,
                           (const char *const *)paths->pdata, paths->len, &cli->monitor, error) &&
           report_all(cli, (char *const *)paths->pdata, paths->len, error);
}

static bool deploy(Cli *cli, const Options *options, GError **error)
{
    for (char **path = cli->arguments; *path; path++) {
        if (!deploy_check(*path, error))
            return false;
    }
    if (!options->candidates)
        return deploy_from_store(cli, options, error);
    warn_of_packages(cli, cli->arguments, cli->argument_count);
    g_autoptr(Store) store = store_open_read_only(cli->store, NULL);
    return deploy_named(NULL, store, (const char *const *)cli->arguments,
                        (const char *const *)options->candidates, cli->argument_count,
                        &cli->monitor, error) &&
           report_all(cli, cli->arguments, cli->argument_count, error);
}

static int run(Cli *cli, GError **error)
{
    g_auto(Options) options = {.attempt = -1};
    const GOptionEntry entries[] = {
        {"candidate", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.candidates,
         "Deploy this file instead of the store's newest accepted candidate; one for each PATH",
         "FILE"},
        {"attempt", 0, 0, G_OPTION_ARG_INT64, &options.attempt,
         "Deploy this attempt's candidate, even if its speed is unverified or undecided", "ID"},
        {"unchecked", 0, 0, G_OPTION_ARG_NONE, &options.unchecked,
         "Take a stored candidate even if it was never checked against its original", NULL},
        {0},
    };
    if (!cli_parse(cli, error, entries, NULL) || !check_usage(cli, &options, error))
        return CLI_ERROR;
    cli_catch_interrupts(cli);
    return deploy(cli, &options, error) ? EXIT_DONE : CLI_ERROR;
}

static const Command command = {
    .name = "deploy",
    .usage = "PATH...",
    .summary = "Put optimized files in the place of installed ones",
    .description = "The original is kept in PERFSMITH_STATE, and 'perfsmith rollback PATH' "
                   "restores it.\nSeveral files are a set: all are deployed or none, and they are "
                   "rolled back together.\nRunning processes keep the old code until they restart.",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
