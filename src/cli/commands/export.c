#include "base/file.h"
#include "cli/export_code.h"
#include "cli/overwrite.h"
#include "formats/format.h"
#include "profile/totals.h"
#include "web/warning_log.h"

typedef struct {
    char *to;
    char *output;
    char *baseline;
    char *title;
    GStrv profiled;
    gboolean inlined;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    g_free(arguments->to);
    g_free(arguments->output);
    g_free(arguments->baseline);
    g_free(arguments->title);
    g_strfreev(arguments->profiled);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool check_overwrite(const Cli *cli, const Input *input, const Arguments *arguments,
                            GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *const operands[] = {cli->arguments[0], arguments->baseline, input->kallsyms};
    for (size_t i = 0; i < G_N_ELEMENTS(operands); i++) {
        g_auto(GStrv) names = operands[i] ? input_expand(input, operands[i], NULL) : NULL;
        if (names)
            g_strv_builder_addv(builder, (const char **)names);
    }
    if (arguments->profiled)
        g_strv_builder_addv(builder, (const char **)arguments->profiled);
    g_auto(GStrv) inputs = g_strv_builder_end(builder);
    const OverwriteRule rule = {.inputs = (const char *const *)inputs};
    return cli_check_overwrite(cli, arguments->output, &rule, error);
}

static bool check_request(const Input *input, const Arguments *arguments, const Writer *writer,
                          GError **error)
{
    const char *output = arguments->output;
    if (arguments->baseline && !writer->takes_baseline)
        return fail(error, ERROR_USAGE, "%s cannot show a baseline; svg and html can",
                    writer->name);
    if (writer->is_unfiltered && !filter_is_empty(&input->filter))
        return fail(error, ERROR_USAGE, "%s holds the whole profile, so it takes no filter",
                    writer->name);
    if (arguments->profiled && !writer->chooses_binary)
        return fail(error, ERROR_USAGE, "--profiled-binary goes only with llvm, gcc and bolt");
    if (writer->is_binary && (!output || g_str_equal(output, "-")) && isatty(STDOUT_FILENO))
        return fail(error, ERROR_USAGE, "%s is not text; name a file with -o", writer->name);
    return true;
}

static bool print_piece(const char *bytes, size_t size, GError **error)
{
    return file_write_all(STDOUT_FILENO, bytes, size, "standard output", error);
}

static bool export_profile(Cli *cli, Input *input, const Arguments *arguments, const Writer *writer,
                           GError **error)
{
    /* Such a writer finds its binary by content, so the path need not be the recorded one. */
    g_auto(GStrv) binaries =
        writer->chooses_binary ? g_steal_pointer(&input->filter.binaries) : NULL;
    NameDetail detail = writer->needs_lines || arguments->inlined ? NAME_LINES : NAME_FUNCTIONS;
    input->keeps_time = writer->shows_time;
    input->needs_branches = writer->chooses_binary;
    input->ignores_ids = writer->shows_only_names;
    input->ignores_addresses = writer->shows_only_names && detail == NAME_FUNCTIONS;
    const char *operand = cli->arguments[0];
    g_autoptr(WarningLog) warnings = warning_log_new(&cli->monitor);
    g_autofree char *selection = input_describe_selection(input);
    g_autoptr(Profile) profile = NULL;
    g_autoptr(Profile) baseline = NULL;
    if (!arguments->baseline)
        profile = input_load(input, cli, operand, detail, error);
    else if (!input_load_pair(input, cli, (const char *[]){arguments->baseline, operand}, detail,
                              &baseline, &profile, error))
        return false;
    if (!profile)
        return false;

    GStrv chosen = binaries ? binaries : input->filter.binaries;
    Export export = {
        .profile = profile,
        .baseline = baseline,
        .metric = totals_default_metric(profile),
        .binary = chosen ? chosen[0] : NULL,
        .title = arguments->title ? arguments->title : path_last_part(operand ? operand : "store"),
        .selection = selection,
        .inlined = arguments->inlined,
        .warnings = warnings,
        .sources = &input->sources,
        .symbolizer = input->symbolizer,
        .monitor = &cli->monitor,
        .take_piece = arguments->output ? NULL : print_piece,
    };
    g_auto(ExportCode) code = {0};
    if (writer->chooses_binary &&
        !export_code_gather(&code, cli, input, writer, &export, arguments->profiled, error))
        return false;
    export.code_file = code.file;
    export.code = code.gathered.code;
    cli_clear_progress(cli);
    g_autoptr(GBytes) content = writer->write(&export, error);
    return content && cli_write(cli, arguments->output, content, error);
}

static int run(Cli *cli, GError **error)
{
    g_auto(Input) input = {.needs_code = true};
    g_auto(Arguments) arguments = {0};
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        {"to", 0, 0, text, &arguments.to,
         "pprof, folded, speedscope, callgrind, svg, html, lnt, numaprof, bolt, llvm or gcc",
         "FORMAT"},
        {"output", 'o', 0, text, &arguments.output, "Write here, not to standard output", "FILE"},
        {"baseline", 0, 0, text, &arguments.baseline, "Show the change from this profile", "INPUT"},
        {"title", 0, 0, text, &arguments.title, "The title of a graph or page", "TEXT"},
        {"source-root", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &input.sources.roots,
         "Let html quote sources beneath this too", "DIR"},
        {"profiled-binary", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments.profiled,
         "For llvm, gcc and bolt: the file that was recorded, or its original; repeatable", "FILE"},
        {"inline", 0, 0, G_OPTION_ARG_NONE, &arguments.inlined, "Add lines and inlined functions"},
        {0},
    };
    if (!cli_parse(cli, error, entries, input_options(&input), NULL) ||
        !input_complete_operands(&input, cli, 1, 1, error))
        return CLI_ERROR;
    if (!arguments.to) {
        set_error(error, ERROR_USAGE, "name a format with --to");
        return CLI_ERROR;
    }
    const Writer *writer = format_find_writer(arguments.to, error);
    bool done = writer && check_request(&input, &arguments, writer, error) &&
                check_overwrite(cli, &input, &arguments, error) &&
                export_profile(cli, &input, &arguments, writer, error);
    return done ? EXIT_DONE : CLI_ERROR;
}

static const Command command = {
    .name = "export",
    .usage = "(INPUT... | --since TIME) --to FORMAT",
    .summary = "Write a profile as a flame graph, a page, or another tool's format",
    .description = "A format that holds one event gets the first with samples, or that of --event.",
    .max_operands = SIZE_MAX,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
