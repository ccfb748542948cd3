#include "cli/trace_options.h"
#include "store/experiments.h"
#include "views/experiment.h"

static bool list_runs(Cli *cli, Store *store, const char *experiment, const BuildLabels *labels,
                      GError **error)
{
    g_autoptr(GPtrArray) runs = cli_load_runs(store, experiment, labels, error);
    if (!runs)
        return false;
    if (cli->format == FORMAT_JSON) {
        cli_print_records(cli, runs);
        return true;
    }
    g_autoptr(Table) table = experiment_runs_table(runs);
    cli_print_table(cli, table, NULL);
    return true;
}

static bool list_all(Cli *cli, Store *store, GError **error)
{
    g_autoptr(GPtrArray) entries = store_list_experiments(store, error);
    if (!entries)
        return false;
    for (size_t i = 0; i < entries->len && cli->is_json_lines; i++) {
        const ExperimentEntry *entry = entries->pdata[i];
        if (entry->runs > 0 && !list_runs(cli, store, entry->name, &(BuildLabels){0}, error))
            return false;
    }
    g_autoptr(Table) table = experiments_table(entries);
    if (entries->len == 0 && cli->format == FORMAT_TABLE)
        monitor_note(&cli->monitor, "there are no experiments yet; run perfsmith trace run -- CMD");
    else if (!cli->is_json_lines)
        cli_print_table(cli, table, "experiments");
    return true;
}

static int run(Cli *cli, GError **error)
{
    g_auto(BuildLabels) labels = {0};
    if (!cli_parse(cli, error, build_label_options(&labels), NULL))
        return CLI_ERROR;
    const char *experiment = cli->arguments[0];
    if (!experiment && (labels.type || labels.range)) {
        set_error(error, ERROR_USAGE, "--build-type and --build-range need an experiment");
        return CLI_ERROR;
    }
    g_autoptr(Store) store = store_open_read_only(cli->store, error);
    if (!store)
        return CLI_ERROR;
    bool is_done = experiment ? list_runs(cli, store, experiment, &labels, error)
                              : list_all(cli, store, error);
    return is_done ? EXIT_DONE : CLI_ERROR;
}

static const Command command = {
    .name = "trace list",
    .usage = "[EXPERIMENT]",
    .summary = "List the trace experiments, or the runs of one",
    .description = "--format jsonl gives one whole record a run, of every experiment if none is "
                   "named.",
    .max_operands = 1,
    .takes_format = true,
    .takes_json_lines = true,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
