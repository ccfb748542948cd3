#include "base/text.h"
#include "cli/trace_options.h"
#include "views/experiment.h"

enum { FUNCTIONS_FOR_PEOPLE = 20 };

static bool keep_one_run(GPtrArray *runs, const char *id, GError **error)
{
    int64_t wanted;
    if (!g_ascii_string_to_signed(id, 10, 1, G_MAXINT64, &wanted, NULL))
        return fail(error, ERROR_USAGE, "a run is a number from 'trace list', not '%s'", id);
    for (size_t i = runs->len; i-- > 0;) {
        if (((const TraceRun *)runs->pdata[i])->id != wanted)
            g_ptr_array_remove_index(runs, i);
    }
    return runs->len > 0 || fail(error, ERROR_NOT_FOUND, "the experiment has no run %s", id);
}

static bool check_by(const Cli *cli, const char *by, GError **error)
{
    g_autofree char *key = g_ascii_strdown(by, -1);
    if (!g_strv_contains((const char *[]){"build", "function", "input", "model", NULL}, key))
        return fail(error, ERROR_USAGE, "--by takes build, function, input or model, not '%s'", by);
    return !cli->is_json_lines ||
           fail(error, ERROR_USAGE, "jsonl gives whole records; with --by, use csv or json");
}

static Table *make_table(Cli *cli, Store *store, const GPtrArray *runs, const char *by,
                         size_t limit, GError **error)
{
    if (g_ascii_strcasecmp(by, "build") == 0)
        return experiment_builds_table(runs);
    if (g_ascii_strcasecmp(by, "function") == 0)
        return experiment_functions_table(runs, limit);
    if (g_ascii_strcasecmp(by, "input") == 0)
        return experiment_inputs_table(runs, limit);
    g_autoptr(Selection) selection = selection_load(store, cli->arguments[0], error);
    return selection ? experiment_model_table(selection) : NULL;
}

static void name_build_shown(Cli *cli, const TraceRun *run)
{
    if (!run)
        return;
    g_autofree char *command = text_printable(run->command ? run->command : "");
    cli_print(cli, "Functions of the %s build, last run as: %s\n",
              run->is_baseline ? "baseline" : "latest", command);
}

static bool print_table(Cli *cli, Store *store, const GPtrArray *runs, const char *by,
                        int given_limit, GError **error)
{
    if (!by && cli->format == FORMAT_TABLE) {
        g_autoptr(Table) heading =
            cli->arguments[1] ? experiment_runs_table(runs) : experiment_builds_table(runs);
        cli_print_table(cli, heading, NULL);
        cli_print(cli, "\n");
        if (table_row_count(heading) > 1)
            name_build_shown(cli, experiment_latest_trace(runs));
    }
    size_t limit = cli_row_limit(cli, given_limit, FUNCTIONS_FOR_PEOPLE);
    g_autoptr(Table) table = make_table(cli, store, runs, by ? by : "function", limit, error);
    if (table)
        cli_print_table(cli, table, "rows");
    return table != NULL;
}

static int run(Cli *cli, GError **error)
{
    g_auto(BuildLabels) labels = {0};
    g_autofree char *by = NULL;
    int limit = -1;
    const GOptionEntry entries[] = {
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, "build, function, input or model", "KEY"},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit,
         "At most N functions; 0 for all (default: 20 in a table, else all)", "N"},
        {0},
    };
    if (!cli_parse(cli, error, entries, build_label_options(&labels), NULL) ||
        (by && !check_by(cli, by, error)))
        return CLI_ERROR;
    g_autoptr(Store) store = store_open_read_only(cli->store, error);
    g_autoptr(GPtrArray) runs =
        store ? cli_load_runs(store, cli->arguments[0], &labels, error) : NULL;
    if (!runs || (cli->arguments[1] && !keep_one_run(runs, cli->arguments[1], error)))
        return CLI_ERROR;
    if (by || cli->format != FORMAT_JSON)
        return print_table(cli, store, runs, by, limit, error) ? EXIT_DONE : CLI_ERROR;
    cli_print_records(cli, runs);
    return EXIT_DONE;
}

static const Command command = {
    .name = "trace show",
    .usage = "EXPERIMENT [RUN]",
    .summary = "Show an experiment's overhead, trace size and functions",
    .description = "Functions are those of the latest build and tracing, as means over its runs.\n"
                   "Without --by, json and jsonl give the runs' whole records.",
    .min_operands = 1,
    .max_operands = 2,
    .takes_format = true,
    .takes_json_lines = true,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
