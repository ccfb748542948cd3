#include "base/clock.h"
#include "cli/cli.h"
#include "cli/quantities.h"
#include "store/upkeep.h"

static int run(Cli *cli, GError **error)
{
    g_autofree char *keep_windows = NULL;
    g_autofree char *keep_history = NULL;
    g_autofree char *max_size = NULL;
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        {"keep-windows", 0, 0, text, &keep_windows, "Keep only hourly roll-ups beyond this age",
         "DURATION"},
        {"keep-history", 0, 0, text, &keep_history, "Remove the daemons' history beyond this age",
         "DURATION"},
        {"max-size", 0, 0, text, &max_size, "Remove the oldest of it beyond this size", "SIZE"},
        {0},
    };
    Retention retention = {0};
    if (!cli_parse(cli, error, entries, NULL) ||
        !cli_parse_duration("--keep-windows", keep_windows, &retention.window_seconds, error) ||
        !cli_parse_duration("--keep-history", keep_history, &retention.max_age_seconds, error) ||
        !cli_parse_size("--max-size", max_size, &retention.max_bytes, error))
        return CLI_ERROR;
    g_autoptr(Store) store = store_open(cli->store, error);
    cli_catch_interrupts(cli);
    if (!store || !store_upkeep(store, &retention, clock_ns(CLOCK_REALTIME), &cli->monitor, error))
        return CLI_ERROR;
    return EXIT_DONE;
}

static const Command command = {
    .name = "store tidy",
    .usage = "",
    .summary = "Roll up the store's history now, and expire some",
    .description = "A daemon or a worker does this by itself. Without an option no history is\n"
                   "removed; recordings, imports and attempts never are.",
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
