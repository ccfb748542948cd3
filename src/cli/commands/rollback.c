#include "cli/deployment.h"

static int run(Cli *cli, GError **error)
{
    gboolean forget = FALSE;
    const GOptionEntry options[] = {
        {"forget", 0, 0, G_OPTION_ARG_NONE, &forget,
         "Drop the record and the original of a file that was replaced or removed since", NULL},
        {0},
    };
    if (!cli_parse(cli, error, options, NULL))
        return CLI_ERROR;
    cli_catch_interrupts(cli);
    const char *path = cli->arguments[0];
    if (forget)
        return deploy_forget(NULL, path, &cli->monitor, error) ? EXIT_DONE : CLI_ERROR;

    g_autoptr(GPtrArray) undone = deploy_rollback_set(NULL, path, NULL, &cli->monitor, error);
    if (!undone)
        return CLI_ERROR;
    for (guint i = 0; i < undone->len; i++)
        cli_report_rolled_back(cli, undone->pdata[i]);
    return EXIT_DONE;
}

static const Command command = {
    .name = "rollback",
    .usage = "PATH",
    .summary = "Restore the original of a deployed file, and of the rest of its set",
    .description = "This needs only the local disk. A file that someone has replaced since it was "
                   "deployed\nis left as it is.",
    .min_operands = 1,
    .max_operands = 1,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
