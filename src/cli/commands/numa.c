/* `numa query` and `numa report`. */
#include "base/text.h"
#include "cli/input.h"
#include "cli/pid_pattern.h"
#include "formats/format.h"
#include "formats/numaprof/sum.h"
#include "views/numa/query.h"
#include "views/numa/report_output.h"

enum { ROWS_FOR_PEOPLE = 10 };

static Profile *read_file(Cli *cli, const char *path, NumaProfile **numa, GError **error)
{
    Source source = {.monitor = &cli->monitor};
    if (!source_open(&source, path, error))
        return NULL;
    g_autoptr(GBytes) content = source.bytes;
    if (!content || !numa_recognise(content))
        return format_read(&source, error);
    *numa = numa_parse(content, &cli->monitor, error);
    g_prefix_error(error, "%s: ", source.name);
    return NULL;
}

/* numaprof's JSON is parsed directly; a recording holds it as a part. */
static NumaProfile *load(Cli *cli, const char *operand, GError **error)
{
    g_auto(Input) input = {0};
    NumaProfile *numa = NULL;
    g_autoptr(Profile) profile = g_str_has_prefix(operand, STORE_PREFIX)
                                     ? input_read(&input, cli, operand, error)
                                     : read_file(cli, operand, &numa, error);
    if (profile && !(numa = numa_of_profile(profile, &cli->monitor, error)))
        g_prefix_error(error, "%s: ", operand);
    return numa;
}

static bool print_answer(Cli *cli, const NumaQueryOptions *options, GError **error)
{
    g_autoptr(NumaProfile) numa = load(cli, cli->arguments[0], error);
    if (!numa)
        return false;
    g_autoptr(NumaQueries) queries = numa_queries_new(numa, options);
    g_autofree char *answer =
        numa_query(queries, cli->arguments[1], (const char *const *)cli->arguments + 2, error);
    if (answer)
        cli_print(cli, "%s\n", answer);
    return answer != NULL;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourceOptions, source_options_clear)

static int run_query(Cli *cli, GError **error)
{
    g_auto(SourceOptions) sources = {0};
    g_autofree char *objdump = NULL;
    gboolean stored_bases = FALSE;
    const GOptionEntry entries[] = {
        {"substitute", 'O', 0, G_OPTION_ARG_FILENAME_ARRAY, &sources.substitutions,
         "Read sources and binaries that were beneath OLD from NEW", "OLD=NEW"},
        {"source-dir", 'S', 0, G_OPTION_ARG_FILENAME_ARRAY, &sources.directories,
         "Look for sources and binaries here", "DIR"},
        {"objdump", 0, 0, G_OPTION_ARG_FILENAME, &objdump,
         "Disassemble with this (default: x86 in process)", "CMD"},
        {"stored-bases", 0, 0, G_OPTION_ARG_NONE, &stored_bases,
         "Give numaprof's relative addresses, even where they are wrong"},
        {0},
    };
    g_auto(GStrv) words = NULL;
    if (!cli_parse(cli, error, entries, NULL) || !source_options_check(&sources, error) ||
        (objdump && !(words = text_split_command(objdump, "--objdump", error))))
        return CLI_ERROR;
    NumaQueryOptions options = {cli->arguments[0], &sources, words, stored_bases, &cli->monitor};
    return print_answer(cli, &options, error) ? EXIT_DONE : CLI_ERROR;
}

static const Command query_command = {
    .name = "numa query",
    .usage = "INPUT QUERY [ARGUMENT...]",
    .summary = "Answer one of numaprof's queries, as JSON",
    .description = "Queries:\n" NUMA_QUERY_HELP,
    .min_operands = 2,
    .max_operands = 5,
    .takes_store = true,
    .run = run_query,
};
REGISTER_COMMAND(query_command);

static NumaProfile *load_sum(Cli *cli, GError **error)
{
    g_auto(GStrv) names = pid_pattern_expand((const char *const *)cli->arguments, error);
    g_autoptr(NumaProfile) sum = names ? load(cli, names[0], error) : NULL;
    for (size_t i = 1; sum && names[i]; i++) {
        g_autoptr(NumaProfile) more = load(cli, names[i], error);
        if (!more)
            return NULL;
        if (!numa_add(sum, more, error)) {
            g_prefix_error(error, "%s: ", names[i]);
            return NULL;
        }
    }
    return g_steal_pointer(&sum);
}

static int run_report(Cli *cli, GError **error)
{
    int limit = -1;
    const GOptionEntry entries[] = {
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit,
         "At most N rows of each kind; 0 for all (default: 10 in a table, else all)", "N"},
        {0},
    };
    g_autoptr(NumaProfile) numa =
        cli_parse(cli, error, entries, NULL) ? load_sum(cli, error) : NULL;
    if (!numa)
        return CLI_ERROR;
    g_autoptr(NumaReport) report = numa_report_new(numa);
    g_autoptr(GString) out = g_string_new(NULL);
    numa_report_render(report, cli->format, cli_row_limit(cli, limit, ROWS_FOR_PEOPLE), out);
    cli_print(cli, "%s", out->str);
    return EXIT_DONE;
}

static const Command report_command = {
    .name = "numa report",
    .usage = "INPUT...",
    .summary = "Show which lines use remote memory, and which allocations put it there",
    .description = "INPUT is a numaprof file, or a recording by `perfsmith numa record`.\n"
                   "Several, such as the ranks of an MPI job, are added up.",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .takes_format = true,
    .takes_store = true,
    .run = run_report,
};
REGISTER_COMMAND(report_command);
