#include "cli/cli.h"

#include "base/text.h"
#include "deploy/choose.h"
#include "views/attempts.h"

enum { ROWS_FOR_PEOPLE = 40 };

static void print_section(Cli *cli, const char *title, const char *text)
{
    if (!text || !*text)
        return;
    cli_print(cli, "\n%s:\n", title);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line && (**line || line[1]); line++) {
        g_autofree char *printable = text_printable(*line);
        cli_print(cli, "%s\n", printable);
    }
}

static void print_json(Cli *cli, const Attempt *attempt)
{
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(Json) json = json_new(out);
    attempt_write_json(attempt, json);
    cli_print(cli, "%s\n", out->str);
}

static void print_attempt(Cli *cli, const Attempt *attempt)
{
    g_autoptr(Table) summary = attempts_table(&attempt, 1);
    g_autoptr(Table) pairs = attempt_pairs_table(attempt);
    if (cli->format == FORMAT_JSON) {
        print_json(cli, attempt);
    } else if (cli->format == FORMAT_CSV) {
        cli_print_table(cli, pairs, "pairs");
    } else {
        cli_print_table(cli, summary, "attempts");
        g_autoptr(Table) figures = attempt_figures_table(attempt);
        if (table_row_count(figures) > 0) {
            cli_print(cli, "\n");
            cli_print_table(cli, figures, "figures");
        }
        print_section(cli, "What moved, what stayed and why", attempt->moved);
        if (attempt->pair_count > 0) {
            cli_print(cli, "\n");
            cli_print_table(cli, pairs, "pairs");
        }
        print_section(cli, "The test's output", attempt->test_output);
        print_section(cli, "BOLT's log", attempt->bolt_log);
    }
}

static bool show_one(Cli *cli, Store *store, const char *output, bool takes_unchecked,
                     GError **error)
{
    gint64 id;
    if (!g_ascii_string_to_signed(cli->arguments[0], 10, 1, G_MAXINT64, &id, NULL))
        return fail(error, ERROR_USAGE, "'%s' is not an attempt's id", cli->arguments[0]);
    g_autoptr(Attempt) attempt = store_get_attempt(store, id, error);
    if (!attempt)
        return false;
    if (!output) {
        print_attempt(cli, attempt);
        return true;
    }
    if (!attempt->candidate_hash)
        return fail(error, ERROR_NOT_FOUND, "attempt %s made no candidate", cli->arguments[0]);
    if (g_file_test(output, G_FILE_TEST_EXISTS))
        return fail(error, ERROR_FAILED, "%s exists; name a new file, or use perfsmith deploy",
                    output);
    if (!takes_unchecked && !choose_require_checked(attempt, error))
        return false;
    if (!g_str_equal(attempt->verdict, "accepted"))
        monitor_warn(&cli->monitor, "this candidate is %s: %s", attempt->verdict, attempt->reason);
    return store_fetch_file(store, attempt->candidate_hash, output, 0777, error);
}

static bool list_all(Cli *cli, Store *store, size_t limit, GError **error)
{
    AttemptQuery query = {.limit = limit ? limit + 1 : 0};
    g_autoptr(GPtrArray) attempts = store_find_attempts(store, &query, error);
    if (!attempts)
        return false;
    bool is_cut = limit > 0 && attempts->len > limit;
    g_autoptr(Table) table =
        attempts_table((const Attempt **)attempts->pdata, attempts->len - is_cut);
    if (attempts->len == 0 && cli->format == FORMAT_TABLE)
        monitor_note(&cli->monitor, "nothing has been tried yet; run perfsmith optimize -- CMD");
    else
        cli_print_table(cli, table, "attempts");
    if (is_cut && cli->format == FORMAT_TABLE)
        monitor_note(&cli->monitor, "(there are more; --limit 0 shows all)");
    return true;
}

static int run(Cli *cli, GError **error)
{
    g_autofree char *output = NULL;
    gboolean unchecked = FALSE;
    int limit = -1;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "Write the attempt's candidate to this new file, whatever its verdict", "FILE"},
        {"unchecked", 0, 0, G_OPTION_ARG_NONE, &unchecked,
         "Write it even if it was never checked against its original", NULL},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit,
         "At most N rows; 0 for all (default: 40 in a table, else all)", "N"},
        {0},
    };
    if (!cli_parse(cli, error, entries, NULL))
        return CLI_ERROR;
    if (output && cli->argument_count == 0) {
        set_error(error, ERROR_USAGE, "-o needs the id of an attempt");
        return CLI_ERROR;
    }
    g_autoptr(Store) store = store_open_read_only(cli->store, error);
    if (!store)
        return CLI_ERROR;
    bool done = cli->argument_count > 0
                    ? show_one(cli, store, output, unchecked, error)
                    : list_all(cli, store, cli_row_limit(cli, limit, ROWS_FOR_PEOPLE), error);
    return done ? EXIT_DONE : CLI_ERROR;
}

static const Command command = {
    .name = "attempts",
    .usage = "[ID]",
    .summary = "List what has been optimized, or show one attempt's timings and logs",
    .max_operands = 1,
    .takes_format = true,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
