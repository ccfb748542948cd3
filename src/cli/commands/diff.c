#include "cli/input.h"
#include "profile/quantity.h"
#include "views/changes.h"
#include "views/report.h"

enum { NOISE_ROWS_FOR_PEOPLE = 10, ROWS_FOR_PEOPLE = 40 };

typedef struct {
    char *by;
    char *compare;
    gboolean of_totals;
    gboolean inlined;
    int limit;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    g_free(arguments->by);
    g_free(arguments->compare);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool make_options(const Arguments *arguments, DiffOptions *options, GError **error)
{
    *options = (DiffOptions){.inlined = arguments->inlined, .of_totals = arguments->of_totals};
    if (!report_parse_by(arguments->by, &options->by, NULL) || options->by == GROUP_BY_LINE ||
        options->by == GROUP_BY_EVENT)
        return fail(error, ERROR_USAGE, "--by takes function, binary or thread, not '%s'",
                    arguments->by);
    return diff_parse_compare(arguments->compare, &options->compare, error);
}

/* One Diff for each event that both profiles have. */
static GPtrArray *compare_events(const Profile *before, const Profile *after,
                                 const DiffOptions *options, GError **error)
{
    g_autoptr(GPtrArray) diffs = g_ptr_array_new_with_free_func((GDestroyNotify)diff_free);
    for (MetricId id = 0; id < after->metrics->len; id++) {
        g_autoptr(Diff) diff = diff_new(before, after, id, options, NULL);
        if (diff && diff->changes->len > 0)
            g_ptr_array_add(diffs, g_steal_pointer(&diff));
    }
    if (diffs->len == 0) {
        Diff *diff = diff_new(before, after, totals_default_metric(after), options, error);
        if (!diff)
            return NULL;
        g_ptr_array_add(diffs, diff);
    }
    return g_steal_pointer(&diffs);
}

static void print_for_people(Cli *cli, const Diff *diff, GroupBy by, int limit)
{
    size_t usual = diff->metric.without_count
                       ? ROWS_FOR_PEOPLE
                       : MIN(diff->real_changes + NOISE_ROWS_FOR_PEOPLE, ROWS_FOR_PEOPLE);
    g_autofree char *summary = changes_describe(diff);
    g_autoptr(Table) table = changes_table_new(by, true);
    RowChoice choice = {.limit = cli_row_limit(cli, limit, usual), .for_people = true};
    size_t left_out = changes_add_rows(table, diff, &choice);
    cli_print(cli, "%s\n\n", summary);
    cli_print_table(cli, table, "rows");
    if (left_out > 0)
        monitor_note(&cli->monitor, "(%s more; --limit 0 shows all)", count_text(left_out).text);
}

static void print_diffs(Cli *cli, const GPtrArray *diffs, GroupBy by, int limit)
{
    if (cli->format == FORMAT_TABLE) {
        for (size_t i = 0; i < diffs->len; i++) {
            cli_print(cli, "%s", i ? "\n" : "");
            print_for_people(cli, diffs->pdata[i], by, limit);
        }
        return;
    }
    g_autoptr(Table) table = changes_table_new(by, false);
    for (size_t i = 0; i < diffs->len; i++)
        changes_add_rows(table, diffs->pdata[i], &(RowChoice){.limit = MAX(limit, 0)});
    cli_print_table(cli, table, "rows");
}

static int run(Cli *cli, GError **error)
{
    g_auto(Input) input = {0};
    g_auto(Arguments) arguments = {.limit = -1};
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        {"by", 0, 0, text, &arguments.by, "function (default), binary or thread", "KEY"},
        {"compare", 0, 0, text, &arguments.compare, "auto (default), amounts, rates or shares",
         "WHAT"},
        {"total", 0, 0, G_OPTION_ARG_NONE, &arguments.of_totals, "Compare totals, not self"},
        {"inline", 0, 0, G_OPTION_ARG_NONE, &arguments.inlined, "Give inlined functions rows"},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &arguments.limit, "At most N rows an event; 0 for all",
         "N"},
        {0},
    };
    DiffOptions options;
    if (!cli_parse(cli, error, entries, input_options(&input), NULL) ||
        !input_complete_operands(&input, cli, 2, 2, error) ||
        !make_options(&arguments, &options, error))
        return CLI_ERROR;
    NameDetail detail = arguments.inlined ? NAME_LINES : NAME_FUNCTIONS;
    g_autoptr(Profile) before = NULL;
    g_autoptr(Profile) after = NULL;
    if (!input_load_pair(&input, cli, (const char *const *)cli->arguments, detail, &before, &after,
                         error))
        return CLI_ERROR;
    g_autoptr(GPtrArray) diffs = compare_events(before, after, &options, error);
    if (!diffs)
        return CLI_ERROR;
    print_diffs(cli, diffs, options.by, arguments.limit);
    return EXIT_DONE;
}

static const Command command = {
    .name = "diff",
    .usage = "(BEFORE AFTER | --since TIME)",
    .summary = "Show what grew and shrank between two profiles",
    .description = "auto compares amounts for runs of a command, and rates, which are amounts for\n"
                   "each recorded second, for ranges and for recordings that ran for a time.\n"
                   "--since alone compares the history since then with as long a time before it.",
    .max_operands = 2,
    .takes_format = true,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
