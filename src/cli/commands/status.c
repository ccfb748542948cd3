#include "views/status.h"
#include "cli/cli.h"

static int run(Cli *cli, GError **error)
{
    g_autofree char *host = NULL;
    const GOptionEntry options[] = {
        {"host", 0, 0, G_OPTION_ARG_FILENAME, &host,
         "The daemon's `host`, if its configuration sets one", "NAME"},
        {0},
    };
    if (!cli_parse(cli, error, options, NULL))
        return CLI_ERROR;
    cli_catch_interrupts(cli);
    g_autoptr(GPtrArray) binaries = status_gather(cli->store, host, &cli->monitor, error);
    if (!binaries)
        return CLI_ERROR;
    if (cli->format == FORMAT_TABLE) {
        g_autofree char *text = status_describe(binaries);
        cli_print(cli, "%s", text);
    } else {
        g_autoptr(Table) table = status_table(binaries);
        cli_print_table(cli, table, "binaries");
    }
    return EXIT_DONE;
}

static const Command command = {
    .name = "status",
    .usage = "",
    .summary = "Show what is deployed and why, and where each hot binary stands",
    .takes_format = true,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
