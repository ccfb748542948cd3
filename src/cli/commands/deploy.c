#include "cli/deployment.h"
#include "optimize/deploy/stored.h"

static int run(Cli *cli, GError **error)
{
    g_autofree char *candidate = NULL;
    const GOptionEntry options[] = {
        {"candidate", 0, 0, G_OPTION_ARG_FILENAME, &candidate,
         "Deploy this file instead of the store's newest accepted candidate", "FILE"},
        {0},
    };
    if (!cli_parse(cli, error, options, NULL))
        return CLI_ERROR;
    cli_catch_interrupts(cli);
    const char *path = cli->arguments[0];
    if (!deploy_check(path, error))
        return CLI_ERROR;

    g_autoptr(Store) store = store_open_read_only(cli->store, candidate ? NULL : error);
    bool deployed = candidate ? deploy_named(NULL, store, path, candidate, &cli->monitor, error)
                              : store && deploy_newest(NULL, store, path, &cli->monitor, error);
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
