#include "base/text.h"
#include "cli/quantities.h"
#include "cli/trace_options.h"
#include "trace/run/campaign.h"
#include "views/experiment.h"

#include <sched.h>
#include <unistd.h>

enum { DEFAULT_ROUNDS = 5, FUNCTIONS_SHOWN = 15, NO_CORE = G_MININT };

typedef struct {
    char *experiment;
    char *build_type;
    char *build_range;
    char *plain;
    char *baseline;
    char **uftrace;
    char *selection;
    char *inputs;
    char **parameters;
    char *directory;
    char *time_limit;
    char *failure_pattern;
    double seconds; /* of time_limit */
    int rounds;
    int core;
    gboolean plain_only;
    gboolean traced_only;
    gboolean no_store;
    gboolean again;
    gboolean literal;
    gboolean hide_output;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    g_free(arguments->experiment);
    g_free(arguments->build_type);
    g_free(arguments->build_range);
    g_free(arguments->plain);
    g_free(arguments->baseline);
    g_strfreev(arguments->uftrace);
    g_free(arguments->selection);
    g_free(arguments->inputs);
    g_strfreev(arguments->parameters);
    g_free(arguments->directory);
    g_free(arguments->time_limit);
    g_free(arguments->failure_pattern);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool parse(Cli *cli, Arguments *to, GError **error)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionArg texts = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionArg flag = G_OPTION_ARG_NONE;
    const GOptionEntry entries[] = {
        {"experiment", 'x', 0, text, &to->experiment,
         "The experiment to add the runs to (default: the program's name)", "NAME"},
        {"build-type", 0, 0, text, &to->build_type, "A label, such as release", "LABEL"},
        {"build-range", 0, 0, text, &to->build_range, "A label, such as a revision", "LABEL"},
        {"inputs", 'i', 0, text, &to->inputs, "CSV or JSON Lines, one input a row", "FILE"},
        {"literal", 0, 0, flag, &to->literal, "Pass its cells exactly as they are spelled"},
        {"again", 0, 0, flag, &to->again, "Run its inputs again instead of resuming"},
        {"param", 'D', 0, texts, &to->parameters, "A parameter of the input", "NAME=VALUE"},
        {"repeat", 'r', 0, G_OPTION_ARG_INT, &to->rounds, "Runs of each input (default: 5)", "N"},
        {"uftrace", 'u', 0, texts, &to->uftrace, "Flags for 'uftrace record'", "FLAGS"},
        {"selection", 's', 0, text, &to->selection, "Trace what 'trace select' chose for it",
         "EXPERIMENT"},
        {"plain", 0, 0, text, &to->plain, "The command of the plain runs, if another", "CMD"},
        {"baseline-command", 0, 0, text, &to->baseline,
         "An older build's command, to run in turns with it for 'trace compare'", "CMD"},
        {"plain-only", 0, 0, flag, &to->plain_only, "Make no traced runs"},
        {"traced-only", 0, 0, flag, &to->traced_only, "Make no plain runs"},
        {"directory", 'C', 0, text, &to->directory, "The working folder", "DIR"},
        {"time-limit", 0, 0, text, &to->time_limit, "End a run after this long", "DURATION"},
        {"core", 0, 0, G_OPTION_ARG_INT, &to->core, "Pin the runs to this CPU", "N"},
        {"fail-pattern", 0, 0, text, &to->failure_pattern,
         "A run fails if a line of its output matches", "REGEX"},
        {"hide-output", 0, 0, flag, &to->hide_output, "Drop the program's own output"},
        {"no-store", 0, 0, flag, &to->no_store, "Only print the result"},
        {0},
    };
    return cli_parse(cli, error, entries, NULL) &&
           cli_parse_positive_duration("--time-limit", to->time_limit, &to->seconds, error);
}

static bool check(const Cli *cli, const Arguments *arguments, GError **error)
{
    if (!cli->workload)
        return fail(error, ERROR_USAGE, "give the command to run after --");
    if (!cli_check_range("--repeat", arguments->rounds, 1, INT_MAX, error))
        return false;
    if (arguments->plain_only &&
        (arguments->traced_only || arguments->uftrace || arguments->selection))
        return fail(error, ERROR_USAGE,
                    "--plain-only does not go with --traced-only, --uftrace or --selection");
    if (arguments->plain && (arguments->traced_only || arguments->baseline))
        return fail(error, ERROR_USAGE,
                    "--plain does not go with --traced-only or --baseline-command");
    if (arguments->experiment &&
        (!*arguments->experiment || !g_utf8_validate(arguments->experiment, -1, NULL)))
        return fail(error, ERROR_USAGE, "--experiment takes a name in UTF-8");
    if (arguments->directory && !g_file_test(arguments->directory, G_FILE_TEST_IS_DIR))
        return fail(error, ERROR_NOT_FOUND, "there is no folder %s", arguments->directory);
    cpu_set_t allowed;
    if (arguments->core != NO_CORE && sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
        !CPU_ISSET(arguments->core, &allowed))
        return fail(error, ERROR_USAGE, "--core: this process may not use CPU %d", arguments->core);
    return true;
}

static GArray *parse_parameters(char **words, GError **error)
{
    g_autoptr(GArray) parameters = parameters_new();
    for (; words && *words; words++) {
        g_auto(GStrv) parts = g_strsplit(*words, "=", 2);
        if (g_strv_length(parts) != 2 || !*parts[0]) {
            set_error(error, ERROR_USAGE, "--param takes NAME=VALUE, not '%s'", *words);
            return NULL;
        }
        parameters_set(parameters, parts[0], parts[1]);
    }
    return g_steal_pointer(&parameters);
}

static GStrv gather_flags(const Arguments *arguments, Store *store, GError **error)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (arguments->selection) {
        g_autoptr(Selection) selection = selection_load(store, arguments->selection, error);
        if (!selection)
            return NULL;
        g_auto(GStrv) chosen = selection_flags(selection);
        g_strv_builder_addv(flags, (const char **)chosen);
    }
    for (char **text = arguments->uftrace; text && *text; text++) {
        g_auto(GStrv) words = text_split_command(*text, "--uftrace", error);
        if (!words)
            return NULL;
        g_strv_builder_addv(flags, (const char **)words);
    }
    return g_strv_builder_end(flags);
}

static GRegex *compile_pattern(const char *pattern, GError **error)
{
    g_autoptr(GError) cause = NULL;
    GRegex *regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, &cause);
    if (!regex)
        set_error(error, ERROR_USAGE, "--fail-pattern: %s", cause->message);
    return regex;
}

static bool split_if_given(const char *text, const char *option, GStrv *words, GError **error)
{
    return !text || (*words = text_split_command(text, option, error));
}

static GPtrArray *run_campaign(Cli *cli, const Arguments *arguments, Store *store, GError **error)
{
    g_autoptr(GArray) parameters = parse_parameters(arguments->parameters, error);
    g_auto(GStrv) flags = parameters ? gather_flags(arguments, store, error) : NULL;
    g_auto(GStrv) plain = NULL;
    g_auto(GStrv) baseline = NULL;
    g_autoptr(GRegex) pattern = NULL;
    if (!flags || !split_if_given(arguments->plain, "--plain", &plain, error) ||
        !split_if_given(arguments->baseline, "--baseline-command", &baseline, error) ||
        (arguments->failure_pattern &&
         !(pattern = compile_pattern(arguments->failure_pattern, error))))
        return NULL;
    Campaign campaign = {
        .experiment = arguments->experiment,
        .build_type = arguments->build_type,
        .build_range = arguments->build_range,
        .command = cli->workload,
        .plain_command = plain,
        .baseline_command = baseline,
        .uftrace_flags = flags,
        .selection = arguments->selection,
        .is_plain_only = arguments->plain_only,
        .is_traced_only = arguments->traced_only,
        .rounds = (unsigned)arguments->rounds,
        .parameters = parameters,
        .inputs_path = arguments->inputs,
        .has_literal_inputs = arguments->literal,
        .repeats_stored_runs = arguments->again,
        .directory = arguments->directory,
        .time_limit = arguments->seconds,
        .core = MAX(arguments->core, -1),
        .failure_pattern = pattern,
        .output_fd = arguments->hide_output ? 0 : STDERR_FILENO,
    };
    return campaign_run(&campaign, arguments->no_store ? NULL : store, &cli->monitor, error);
}

static void print_runs(Cli *cli, const GPtrArray *runs)
{
    if (cli->format == FORMAT_JSON) {
        cli_print_records(cli, runs);
        return;
    }
    g_autoptr(Table) table =
        cli->format == FORMAT_CSV ? experiment_runs_table(runs) : experiment_builds_table(runs);
    cli_print_table(cli, table, NULL);
    g_autoptr(Table) functions = experiment_functions_table(runs, FUNCTIONS_SHOWN);
    if (cli->format == FORMAT_TABLE && table_row_count(functions) > 0) {
        cli_print(cli, "\n");
        cli_print_table(cli, functions, NULL);
    }
}

static int run(Cli *cli, GError **error)
{
    g_auto(Arguments) arguments = {.rounds = DEFAULT_ROUNDS, .core = NO_CORE};
    if (!parse(cli, &arguments, error) || !check(cli, &arguments, error))
        return CLI_ERROR;
    if (!arguments.experiment)
        arguments.experiment = g_filename_display_basename(cli->workload[0]);
    cli_catch_interrupts(cli);
    g_autoptr(Store) store = NULL;
    if ((!arguments.no_store || arguments.selection) &&
        !(store = (arguments.no_store ? store_open_read_only : store_open)(cli->store, error)))
        return CLI_ERROR;
    g_autoptr(GPtrArray) runs = run_campaign(cli, &arguments, store, error);
    if (!runs) {
        if (error_is(*error, ERROR_CANCELLED) && arguments.inputs && !arguments.no_store)
            monitor_note(&cli->monitor, "The runs so far are stored; the same command resumes.");
        return CLI_ERROR;
    }
    print_runs(cli, runs);
    g_autofree char *name = text_join_command((char *[]){arguments.experiment, NULL});
    if (!arguments.no_store)
        monitor_note(&cli->monitor, "Stored. To see more: perfsmith trace %s %s",
                     arguments.baseline ? "compare" : "show", name);
    g_autoptr(GPtrArray) good_inputs = runs_by_input(runs);
    if (good_inputs->len > 0)
        return EXIT_DONE;
    set_error(error, ERROR_FAILED, "every run failed, the first because %s",
              first_run(runs)->failure);
    return CLI_ERROR;
}

static const Command command = {
    .name = "trace run",
    .usage = "-- CMD...",
    .summary = "Time a program plain and under uftrace, and keep every function's figures",
    .description = "{NAME} in a command is the input's value of that name; a word {NAME...} is\n"
                   "split into words. A program built without -pg is traced with -P .",
    .takes_format = true,
    .takes_json_lines = true,
    .takes_store = true,
    .takes_workload = true,
    .run = run,
};
REGISTER_COMMAND(command);
