#include "cli/deployment.h"
#include "cli/quantities.h"
#include "deploy/choose.h"
#include "deploy/stored.h"

typedef struct {
    char **candidates;
    gint64 attempt;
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

static bool deploy_from_store(Cli *cli, const Options *options, GPtrArray *paths, GError **error)
{
    g_autoptr(Store) store = store_open_read_only(cli->store, error);
    if (!store)
        return false;
    g_autoptr(GPtrArray) attempts = g_ptr_array_new_with_free_func((GDestroyNotify)attempt_free);
    for (guint i = 0; i < paths->len; i++) {
        Attempt *attempt =
            options->attempt > 0
                ? deploy_choose_by_id(store, options->attempt, &cli->monitor, error)
                : deploy_choose_newest(NULL, store, paths->pdata[i], &cli->monitor, error);
        if (!attempt)
            return false;
        g_ptr_array_add(attempts, attempt);
    }
    return deploy_attempts(NULL, store, (const Attempt *const *)attempts->pdata,
                           (const char *const *)paths->pdata, paths->len, &cli->monitor, error);
}

static bool deploy(Cli *cli, const Options *options, GPtrArray *paths, GError **error)
{
    for (guint i = 0; i < paths->len; i++) {
        if (!deploy_check(paths->pdata[i], error))
            return false;
    }
    if (!options->candidates)
        return deploy_from_store(cli, options, paths, error);
    g_autoptr(Store) store = store_open_read_only(cli->store, NULL);
    return deploy_named(NULL, store, (const char *const *)paths->pdata,
                        (const char *const *)options->candidates, paths->len, &cli->monitor, error);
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
        {0},
    };
    if (!cli_parse(cli, error, entries, NULL) || !check_usage(cli, &options, error))
        return CLI_ERROR;
    cli_catch_interrupts(cli);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < cli->argument_count; i++)
        g_ptr_array_add(paths, g_strdup(cli->arguments[i]));
    if (!deploy(cli, &options, paths, error))
        return CLI_ERROR;
    for (guint i = 0; i < paths->len; i++) {
        if (!cli_report_deployed(cli, paths->pdata[i], error))
            return CLI_ERROR;
    }
    return EXIT_DONE;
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
