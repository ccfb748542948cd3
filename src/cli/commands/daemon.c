#include "daemon/daemon.h"
#include "base/text.h"
#include "cli/cli.h"
#include "daemon/config.h"

#include <stdio.h>
#include <stdlib.h>

static void add_command(Table *table, char *const *argv)
{
    g_autofree char *text = argv ? text_join_command(argv) : NULL;
    table_add_text(table, text);
}

/* Shows how the sections were understood. */
static bool check(Cli *cli, const char *path, GError **error)
{
    static const Column columns[] = {
        {"binary", "Binary"},   {"hook", "Hook"},     {"benchmark", "Benchmark"},
        {"restart", "Restart"}, {"health", "Health"}, {0},
    };
    g_autoptr(Config) config = config_load(path, error);
    if (!config)
        return false;
    g_autoptr(Table) table = table_new(columns);
    for (guint i = 0; i < config->rules->len; i++) {
        const BinaryRule *rule = config->rules->pdata[i];
        g_autofree char *resolved = realpath(rule->pattern, NULL);
        const Hook *hook = config_hook(config, resolved ? resolved : rule->pattern);
        table_add_text(table, rule->pattern);
        table_add_text(table, hook ? hook->script : NULL);
        add_command(table, rule->benchmark);
        add_command(table, rule->restart);
        add_command(table, rule->health);
    }
    if (config->rules->len == 0 && cli->format == FORMAT_TABLE)
        cli_print(cli, "The configuration is valid. It allows no binary, so it only observes.\n");
    else
        cli_print_table(cli, table, "binaries");
    return true;
}

static int run(Cli *cli, GError **error)
{
    g_autofree char *config = NULL;
    gboolean once = FALSE;
    gboolean only_check = FALSE;
    const GOptionEntry options[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &config, "The configuration file", "FILE"},
        {"once", 0, 0, G_OPTION_ARG_NONE, &once, "Do one round and exit, as for cron", NULL},
        {"check", 0, 0, G_OPTION_ARG_NONE, &only_check,
         "Only check the configuration, and show what it allows", NULL},
        {0},
    };
    if (!cli_parse(cli, error, options, NULL))
        return CLI_ERROR;
    bool is_done;
    if (!config)
        is_done = fail(error, ERROR_USAGE, "name the configuration file with --config");
    else if (only_check)
        is_done = check(cli, config, error);
    else
        is_done = daemon_run(&(DaemonOptions){config, cli->store, once, cli_print_log_line}, error);
    return is_done ? EXIT_DONE : CLI_ERROR;
}

static const Command command = {
    .name = "daemon",
    .usage = "--config FILE",
    .summary = "Profile all the time, keep the history, and optimize what is hot",
    .description = "It only observes until the configuration allows a binary. It logs to standard "
                   "error,\none JSON object a line. SIGHUP reloads the configuration.",
    .takes_format = true,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
