#include "cli/quantities.h"
#include "cli/trace_options.h"
#include "views/trace_verdict.h"

enum { DEFAULT_THRESHOLD_PERCENT = 2, NOISY_PERCENT = 5 };

static const double DEFAULT_SIGNIFICANCE = 0.01;

/* That of the baseline's experiment, or else the one that the new runs were traced with, if any. */
static bool find_model(Store *store, const char *baseline, const TraceRun *newest,
                       Selection **selection, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *selection = selection_load(store, baseline, &cause);
    if (error_is(cause, ERROR_NOT_FOUND))
        return !newest || !newest->selection ||
               (*selection = selection_load(store, newest->selection, error));
    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return *selection != NULL;
}

static void print_comparison(Cli *cli, const TraceComparison *comparison)
{
    if (cli->format == FORMAT_JSON) {
        g_autoptr(GString) out = g_string_new(NULL);
        g_autoptr(Json) json = json_new(out);
        trace_comparison_write_json(comparison, json, NULL);
        cli_print(cli, "%s\n", out->str);
        return;
    }
    g_autoptr(Table) table = trace_comparison_table(comparison);
    g_autofree char *summary = trace_comparison_summary(comparison);
    if (cli->format == FORMAT_TABLE)
        cli_print(cli, "%s%s", summary, table_row_count(table) ? "\n" : "");
    if (cli->format == FORMAT_CSV || table_row_count(table) > 0)
        cli_print_table(cli, table, NULL);
}

static void note_how_to_find_more(Cli *cli, const TraceComparison *comparison)
{
    if (!comparison->has_same_inputs || !comparison->has_same_tracing)
        monitor_note(&cli->monitor,
                     "Only whole runs decided. To find smaller changes, run both builds on the "
                     "same inputs with the same --selection.");
    else if (!comparison->took_turns && comparison->baseline_lacks_segments)
        monitor_note(&cli->monitor,
                     "The baseline's records have no segments, so whole functions were compared. "
                     "To find smaller changes, record it again under a new name.");
    else if (!comparison->took_turns && comparison->noise_percent > NOISY_PERCENT)
        monitor_note(&cli->monitor,
                     "This machine's speed is unsteady. To find smaller changes, "
                     "let the builds take turns: 'trace run --baseline-command CMD'.");
}

static void warn_of_blind_spots(Cli *cli, const TraceComparison *comparison)
{
    if (comparison->new_failures > 0)
        monitor_warn(&cli->monitor, "%zu runs of the new build failed, and were left out",
                     comparison->new_failures);
    if (comparison->verdict != TRACE_REGRESSED)
        note_how_to_find_more(cli, comparison);
}

static int compare(Cli *cli, const CompareOptions *options, GError **error)
{
    const char *old_name = cli->arguments[0];
    const char *new_name = cli->arguments[1] ? cli->arguments[1] : old_name;
    g_autoptr(Store) store = store_open_read_only(cli->store, error);
    g_autoptr(GPtrArray) old_runs = store ? experiment_load(store, old_name, error) : NULL;
    if (!old_runs)
        return CLI_ERROR;
    g_autoptr(GPtrArray) new_runs = g_str_equal(old_name, new_name)
                                        ? g_ptr_array_ref(old_runs)
                                        : experiment_load(store, new_name, error);
    if (!new_runs)
        return CLI_ERROR;
    g_autoptr(Selection) selection = NULL;
    if (!find_model(store, old_name, runs_latest(new_runs, &options->new_build), &selection, error))
        return CLI_ERROR;
    g_autoptr(TraceComparison) comparison =
        trace_compare(old_runs, new_runs, selection, options, error);
    if (!comparison)
        return CLI_ERROR;
    print_comparison(cli, comparison);
    warn_of_blind_spots(cli, comparison);
    return comparison->verdict == TRACE_REGRESSED ? EXIT_ANSWER_IS_NO : EXIT_DONE;
}

static int run(Cli *cli, GError **error)
{
    g_auto(BuildLabels) baseline = {0};
    g_auto(BuildLabels) labels = {0};
    g_autofree char *threshold = NULL;
    CompareOptions options = {DEFAULT_THRESHOLD_PERCENT, DEFAULT_SIGNIFICANCE};
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        {"threshold", 0, 0, text, &threshold, "The least slowdown that counts (default: 2%)",
         "PERCENT"},
        {"alpha", 0, 0, G_OPTION_ARG_DOUBLE, &options.significance,
         "The significance level (default: 0.01)", "P"},
        {"baseline-type", 0, 0, text, &baseline.type, "The baseline's build type", "LABEL"},
        {"baseline-range", 0, 0, text, &baseline.range, "The baseline's build range", "LABEL"},
        {"build-type", 0, 0, text, &labels.type, "The new build's type", "LABEL"},
        {"build-range", 0, 0, text, &labels.range, "The new build's range", "LABEL"},
        {0},
    };
    if (!cli_parse(cli, error, entries, NULL) ||
        !cli_parse_percent("--threshold", threshold, &options.threshold_percent, error))
        return CLI_ERROR;
    if (!(options.significance > 0 && options.significance < 0.5)) {
        set_error(error, ERROR_USAGE, "--alpha takes a number between 0 and 0.5");
        return CLI_ERROR;
    }
    options.old_build = (BuildFilter){baseline.type, baseline.range};
    options.new_build = (BuildFilter){labels.type, labels.range};
    return compare(cli, &options, error);
}

static const Command command = {
    .name = "trace compare",
    .usage = "BASELINE [NEW]",
    .summary = "Say whether a new build regressed, and which functions moved",
    .description =
        "Takes the latest build of each experiment; of one alone, the two that last took\n"
        "turns ('trace run --baseline-command'), or else its last two builds.\n"
        "The exit status is 3 if the new build regressed.",
    .min_operands = 1,
    .max_operands = 2,
    .takes_format = true,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
