#include "base/text.h"
#include "cli/input.h"
#include "views/annotation_output.h"

static GPtrArray *annotate_any(Profile *profile, const AnnotateOptions *options, GError **error)
{
    GPtrArray *annotations = annotate(profile, options, NULL, NULL);
    if (annotations)
        return annotations;
    /* It may be an inlined function, which only the slower look-up finds. */
    symbolizer_name_profile(options->symbolizer, profile, NAME_LINES);
    return annotate(profile, options, NULL, error);
}

static void write_for_people(const GPtrArray *annotations, const AnnotationStyle *style,
                             GString *out)
{
    for (size_t i = 0; i < annotations->len; i++) {
        g_string_append(out, i ? "\n" : "");
        annotation_write_text(annotations->pdata[i], style, out);
    }
}

static void print_annotations(Cli *cli, const GPtrArray *annotations, const AnnotationStyle *style)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (cli->format == FORMAT_JSON) {
        g_autoptr(Json) json = json_new(out);
        annotations_write_json(annotations, 0, json);
        g_string_append_c(out, '\n');
    } else if (cli->format == FORMAT_CSV) {
        g_autoptr(Table) table = annotations_table(annotations, style->source_only);
        table_render(table, FORMAT_CSV, NULL, out);
    } else {
        write_for_people(annotations, style, out);
    }
    cli_print(cli, "%s", out->str);
    for (size_t i = 0; i < annotations->len; i++) {
        const Annotation *annotation = annotations->pdata[i];
        for (size_t note = 0; note < annotation->notes->len; note++)
            monitor_warn(&cli->monitor, "%s", (const char *)annotation->notes->pdata[note]);
        if (style->source_only && annotation->lines->len == 0)
            monitor_warn(&cli->monitor,
                         "%s has no line information; build it with -g, or use "
                         "--debug-dir",
                         annotation->binary);
    }
}

static int run(Cli *cli, GError **error)
{
    g_auto(Input) input = {.needs_code = true, .ignores_ids = true};
    g_autofree char *objdump = NULL;
    gboolean source_only = FALSE;
    gboolean shows_all = FALSE;
    const GOptionEntry entries[] = {
        {"source", 0, 0, G_OPTION_ARG_NONE, &source_only, "Show the source without instructions"},
        {"unfold", 0, 0, G_OPTION_ARG_NONE, &shows_all, "Fold nothing in a long function"},
        {"objdump", 0, 0, G_OPTION_ARG_FILENAME, &objdump, "Disassemble with this", "CMD"},
        {0},
    };
    if (!cli_parse(cli, error, entries, input_options(&input), NULL) ||
        !input_complete_operands(&input, cli, 1, 2, error))
        return CLI_ERROR;
    g_auto(GStrv) objdump_words = NULL;
    if (objdump && !(objdump_words = text_split_command(objdump, "--objdump", error)))
        return CLI_ERROR;
    g_autoptr(Profile) profile = input_load(&input, cli, cli->arguments[0], NAME_FUNCTIONS, error);
    if (!profile)
        return CLI_ERROR;
    AnnotateOptions options = {
        .function = cli->arguments[1],
        .symbolizer = input.symbolizer,
        .sources = &input.sources,
        .objdump = objdump_words,
    };
    g_autoptr(GPtrArray) annotations = annotate_any(profile, &options, error);
    if (!annotations)
        return CLI_ERROR;
    AnnotationStyle style = {source_only, shows_all, cli_uses_colour(STDOUT_FILENO)};
    print_annotations(cli, annotations, &style);
    return EXIT_DONE;
}

static const Command command = {
    .name = "annotate",
    .usage = "(INPUT | --since TIME) FUNCTION",
    .summary = "Show a function's source and instructions, with what each cost",
    .description = "Percentages are of the function's own samples, for each event.",
    .min_operands = 1,
    .max_operands = 2,
    .takes_format = true,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
