#include "cli/deployment.h"
#include "cli/quantities.h"
#include "deploy/stored.h"

static bool deploy(Cli *cli, const char *path, const char *candidate, int64_t attempt,
                   GError **error)
{
    if (candidate && attempt > 0)
        return fail(error, ERROR_USAGE, "give --candidate or --attempt, not both");
    if (!deploy_check(path, error))
        return false;
    g_autoptr(Store) store = store_open_read_only(cli->store, candidate ? NULL : error);
    if (candidate)
        return deploy_named(NULL, store, path, candidate, &cli->monitor, error);
    if (!store)
        return false;
    return attempt > 0 ? deploy_chosen(NULL, store, path, attempt, &cli->monitor, error)
                       : deploy_newest(NULL, store, path, &cli->monitor, error);
}

static int run(Cli *cli, GError **error)
{
    g_autofree char *candidate = NULL;
    gint64 attempt = -1;
    const GOptionEntry options[] = {
        {"candidate", 0, 0, G_OPTION_ARG_FILENAME, &candidate,
         "Deploy this file instead of the store's newest accepted candidate", "FILE"},
        {"attempt", 0, 0, G_OPTION_ARG_INT64, &attempt,
         "Deploy this attempt's candidate, even if its speed is unverified or undecided", "ID"},
        {0},
    };
    if (!cli_parse(cli, error, options, NULL) ||
        !cli_check_range("--attempt", attempt, 1, INT64_MAX, error))
        return CLI_ERROR;
    cli_catch_interrupts(cli);
    const char *path = cli->arguments[0];
    bool deployed = deploy(cli, path, candidate, attempt, error);
    return deployed && cli_report_deployed(cli, path, error) ? EXIT_DONE : CLI_ERROR;
}

static const Command command = {
    .name = "deploy",
    .usage = "PATH",
    .summary = "Put an optimized file in the place of an installed one",
    .description = "The original is kept in PERFSMITH_STATE, and 'perfsmith rollback PATH' "
                   "restores it.\nRunning processes keep the old code until they restart.",
    .min_operands = 1,
    .max_operands = 1,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
