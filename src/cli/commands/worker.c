#include "daemon/fleet/worker.h"
#include "cli/cli.h"

#include <stdio.h>

static int run(Cli *cli, GError **error)
{
    g_autofree char *config = NULL;
    gboolean once = FALSE;
    const GOptionEntry options[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &config, "A configuration file like the daemon's",
         "FILE"},
        {"once", 0, 0, G_OPTION_ARG_NONE, &once, "Do the jobs that are waiting, and exit", NULL},
        {0},
    };
    if (!cli_parse(cli, error, options, NULL))
        return CLI_ERROR;
    bool is_done =
        config ? worker_run(&(DaemonOptions){config, cli->store, once, cli_print_log_line}, error)
               : fail(error, ERROR_USAGE, "name the configuration file with --config");
    return is_done ? EXIT_DONE : CLI_ERROR;
}

static const Command command = {
    .name = "worker",
    .usage = "--config FILE",
    .summary = "Optimize the binaries that a fleet's hosts ask for",
    .description = "Its [binary] sections name its own copies of those binaries, and their\n"
                   "benchmarks. It also rolls up and expires the fleet's history. It logs to\n"
                   "standard error, one JSON object a line.",
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
