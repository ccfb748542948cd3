#include "base/text.h"
#include "cli/quantities.h"
#include "cli/trace_options.h"
#include "trace/select/select.h"
#include "views/trace_verdict.h"

enum { DEFAULT_BUDGET_PERCENT = 2, DEFAULT_FUNCTIONS = 20 };

/* Below this the model is no yardstick. */
static const double POOR_R_SQUARED = 0.8;

static void print_selection(Cli *cli, const Selection *selection, bool only_flags)
{
    g_auto(GStrv) flags = selection_flags(selection);
    g_autofree char *words = text_join_command(flags);
    g_autofree char *printable = text_printable(words);
    g_autoptr(Table) table = selection_table(selection);
    g_autofree char *summary = selection_summary(selection);
    if (only_flags) {
        cli_print(cli, "%s\n", printable);
    } else if (cli->format == FORMAT_JSON) {
        g_autoptr(GString) out = g_string_new(NULL);
        g_autoptr(Json) json = json_new(out);
        selection_write_json(selection, json, NULL);
        cli_print(cli, "%s\n", out->str);
    } else {
        cli_print_table(cli, table, NULL);
        if (cli->format == FORMAT_TABLE)
            cli_print(cli, "\n%s\nuftrace record %s\n", summary, printable);
    }
}

static int run(Cli *cli, GError **error)
{
    g_auto(BuildLabels) labels = {0};
    g_autofree char *overhead = NULL;
    int most = DEFAULT_FUNCTIONS;
    gboolean only_flags = FALSE;
    const GOptionEntry entries[] = {
        {"overhead", 0, 0, G_OPTION_ARG_FILENAME, &overhead, "The overhead to allow (default: 2%)",
         "PERCENT"},
        {"max-functions", 0, 0, G_OPTION_ARG_INT, &most, "Choose at most N (default: 20)", "N"},
        {"flags", 0, 0, G_OPTION_ARG_NONE, &only_flags, "Print only uftrace's flags"},
        {0},
    };
    SelectOptions options = {.budget_percent = DEFAULT_BUDGET_PERCENT};
    if (!cli_parse(cli, error, entries, build_label_options(&labels), NULL) ||
        !cli_parse_percent("--overhead", overhead, &options.budget_percent, error) ||
        !cli_check_range("--max-functions", most, 1, INT_MAX, error))
        return CLI_ERROR;
    options.most_functions = (size_t)most;
    const char *experiment = cli->arguments[0];
    g_autoptr(Store) store = store_open(cli->store, error);
    g_autoptr(GPtrArray) runs = store ? cli_load_runs(store, experiment, &labels, error) : NULL;
    if (!runs)
        return CLI_ERROR;
    g_autoptr(Selection) selection = trace_select(runs, &options, error);
    if (!selection || !selection_save(selection, store, experiment, error)) {
        g_prefix_error(error, "experiment '%s': ", experiment);
        return CLI_ERROR;
    }
    print_selection(cli, selection, only_flags);
    if (!(selection->r_squared >= POOR_R_SQUARED))
        monitor_warn(&cli->monitor, "the model predicts poorly; use more inputs that differ more, "
                                    "more runs of each with --core, or a larger --overhead");
    return EXIT_DONE;
}

static const Command command = {
    .name = "trace select",
    .usage = "EXPERIMENT",
    .summary = "Choose the few functions worth tracing, and model the run time by their calls",
    .description = "The choice is stored, for 'trace run --selection EXPERIMENT'.",
    .min_operands = 1,
    .max_operands = 1,
    .takes_format = true,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
