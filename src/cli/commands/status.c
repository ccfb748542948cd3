#include "cli/cli.h"
#include "views/status.h"

static int run(Cli *cli, GError **error)
{
    if (!cli_parse(cli, error, NULL))
        return CLI_ERROR;
    cli_catch_interrupts(cli);
    g_autoptr(GPtrArray) binaries = status_gather(cli->store, &cli->monitor, error);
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
