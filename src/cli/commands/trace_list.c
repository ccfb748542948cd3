#include "cli/trace_options.h"
#include "store/experiments.h"
#include "views/experiment.h"

static bool list_runs(Cli *cli, Store *store, const char *experiment, const BuildLabels *labels,
                      bool is_json_lines, GError **error)
{
    g_autoptr(GPtrArray) runs = cli_load_runs(store, experiment, labels, error);
    if (!runs)
        return false;
    if (cli->format == FORMAT_JSON) {
        cli_print_records(cli, runs, is_json_lines);
        return true;
    }
    g_autoptr(Table) table = experiment_runs_table(runs);
    cli_print_table(cli, table, NULL);
    return true;
}

static bool list_all(Cli *cli, Store *store, bool is_json_lines, GError **error)
{
    g_autoptr(GPtrArray) entries = store_list_experiments(store, error);
    if (!entries)
        return false;
    for (size_t i = 0; i < entries->len && is_json_lines; i++) {
        const ExperimentEntry *entry = entries->pdata[i];
        if (entry->runs > 0 && !list_runs(cli, store, entry->name, &(BuildLabels){0}, true, error))
            return false;
    }
    g_autoptr(Table) table = experiments_table(entries);
    if (entries->len == 0 && cli->format == FORMAT_TABLE)
        cli_print(cli, "No experiments. 'perfsmith trace run -- CMD' starts one.\n");
    else if (!is_json_lines)
        cli_print_table(cli, table, "experiments");
    return true;
}

static int run(Cli *cli, GError **error)
{
    g_auto(BuildLabels) labels = {0};
    g_autofree char *format = NULL;
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "table (default), csv, json or jsonl",
         "FORMAT"},
        {0},
    };
    bool is_json_lines;
    if (!cli_parse(cli, error, entries, build_label_options(&labels), NULL) ||
        !cli_parse_record_format(cli, format, &is_json_lines, error))
        return CLI_ERROR;
    const char *experiment = cli->arguments[0];
    if (!experiment && (labels.type || labels.range)) {
        set_error(error, ERROR_USAGE, "--build-type and --build-range need an experiment");
        return CLI_ERROR;
    }
    g_autoptr(Store) store = store_open_read_only(cli->store, error);
    if (!store)
        return CLI_ERROR;
    bool is_done = experiment ? list_runs(cli, store, experiment, &labels, is_json_lines, error)
                              : list_all(cli, store, is_json_lines, error);
    return is_done ? EXIT_DONE : CLI_ERROR;
}

static const Command command = {
    .name = "trace list",
    .usage = "[EXPERIMENT]",
    .summary = "List the trace experiments, or the runs of one",
    .description = "--format jsonl gives one whole record a run, of every experiment if none is "
                   "named.",
    .max_operands = 1,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
