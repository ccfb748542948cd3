#include "base/clock.h"
#include "cli/cli.h"
#include "cli/quantities.h"
#include "store/upkeep.h"

#include <inttypes.h>

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_removed(Cli *cli, const Removed *removed)
{
    if (removed->windows + removed->roll_ups + removed->candidates == 0) {
        cli_print(cli, "Removed nothing.\n");
        return;
    }
    g_autofree char *size = g_format_size_full(removed->bytes, G_FORMAT_SIZE_IEC_UNITS);
    cli_print(cli,
              "Removed %" PRIu64 " window%s, %" PRIu64 " roll-up%s and %" PRIu64
              " candidate%s: %s.\n",
              removed->windows, plural(removed->windows), removed->roll_ups,
              plural(removed->roll_ups), removed->candidates, plural(removed->candidates), size);
}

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
        !cli_parse_age_limit("--keep-windows", keep_windows, &retention.window_seconds, error) ||
        !cli_parse_age_limit("--keep-history", keep_history, &retention.max_age_seconds, error) ||
        !cli_parse_size_limit("--max-size", max_size, &retention.max_bytes, error))
        return CLI_ERROR;
    g_autoptr(Store) store = store_open_to_tidy(cli->store, error);
    if (!store)
        return CLI_ERROR;
    cli_catch_interrupts(cli);
    Removed removed;
    bool is_done =
        store_tidy(store, &retention, clock_ns(CLOCK_REALTIME), &removed, &cli->monitor, error);
    print_removed(cli, &removed);
    return is_done ? EXIT_DONE : CLI_ERROR;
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
