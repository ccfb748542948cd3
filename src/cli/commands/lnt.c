/* The subcommands of `lnt profile`, with its arguments, output and exit codes; and three more. */
#include "formats/lnt/lnt.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/quantities.h"
#include "formats/lnt/answers.h"
#include "formats/lnt/import.h"
#include "formats/perf_data/perf_file.h"

#define INPUT_HELP                                                                                 \
    "INPUT is an LNT profile of version 1 or 2, its rendered form, perf.data, or - for standard\n" \
    "input. For perf.data, LNT_BINARY_CACHE_ROOT is put before the path of every binary."

static LntProfile *import_perf(const Source *source, const char *objdump, GError **error)
{
    const char *command = objdump ? objdump : g_getenv("CMAKE_OBJDUMP");
    g_auto(GStrv) words = NULL;
    if (command && *command && !(words = text_split_command(command, "the objdump command", error)))
        return NULL;
    return lnt_import(source, &(LntImportOptions){words, g_getenv("LNT_BINARY_CACHE_ROOT")}, error);
}

static LntProfile *read_source(const Source *source, const char *objdump, GError **error)
{
    if (perf_file_recognises(source))
        return import_perf(source, objdump, error);
    if (!source->bytes) {
        set_error(error, ERROR_UNSUPPORTED, "it is a folder");
        return NULL;
    }
    g_autoptr(LntProfile) profile = lnt_read(source->bytes, error);
    if (profile && profile->is_cut) {
        set_error(error, ERROR_CORRUPT, "it is cut short; `perfsmith report` shows what it has");
        return NULL;
    }
    return g_steal_pointer(&profile);
}

/* Parses the options, with `entries` if they are given, and reads the first operand. */
static LntProfile *load(Cli *cli, const GOptionEntry *entries, GError **error)
{
    g_autofree char *objdump = NULL;
    const GOptionEntry common[] = {
        {"objdump", 0, 0, G_OPTION_ARG_FILENAME, &objdump,
         "For perf.data (default: CMAKE_OBJDUMP, else x86 is disassembled in process)", "CMD"},
        {0},
    };
    if (!cli_parse(cli, error, common, entries, NULL))
        return NULL;
    const char *input = cli->arguments[0];
    g_autoptr(GBytes) word = g_bytes_new(input, strlen(input));
    Source source = {"the rendered profile", .bytes = word, .monitor = &cli->monitor};
    g_autoptr(GBytes) content = NULL;
    if (g_str_equal(input, "-") || g_file_test(input, G_FILE_TEST_EXISTS)) {
        if (!source_open(&source, input, error))
            return NULL;
        content = source.bytes;
    } else if (!lnt_recognise(word)) {
        set_error(error, ERROR_USAGE, "%s does not exist", input);
        return NULL;
    }
    LntProfile *profile = read_source(&source, objdump, error);
    g_prefix_error(error, "%s: ", source.name);
    return profile;
}

static int print_line(Cli *cli, const char *text)
{
    cli_print(cli, "%s\n", text);
    return EXIT_DONE;
}

static int upgrade(Cli *cli, GError **error)
{
    g_autoptr(LntProfile) profile = load(cli, NULL, error);
    g_autoptr(GBytes) content = profile ? lnt_serialise(profile, 2, &cli->monitor, error) : NULL;
    return content && cli_write(cli, cli->arguments[1], content, error) ? EXIT_DONE : CLI_ERROR;
}

static int get_version(Cli *cli, GError **error)
{
    g_autoptr(LntProfile) profile = load(cli, NULL, error);
    return profile ? print_line(cli, profile->version == 1 ? "1" : "2") : CLI_ERROR;
}

static int get_disassembly_format(Cli *cli, GError **error)
{
    g_autoptr(LntProfile) profile = load(cli, NULL, error);
    if (!profile)
        return CLI_ERROR;
    const char *format = profile->disassembly_format;
    g_autofree char *printable = text_printable(format ? format : LNT_DEFAULT_DISASSEMBLY);
    return print_line(cli, printable);
}

static int get_totals(Cli *cli, GError **error)
{
    g_autoptr(LntProfile) profile = load(cli, NULL, error);
    if (!profile)
        return CLI_ERROR;
    g_autoptr(GString) out = g_string_new(NULL);
    lnt_print_totals(profile, out);
    return print_line(cli, out->str);
}

static int get_functions(Cli *cli, GError **error)
{
    gboolean sort_keys = FALSE;
    const GOptionEntry entries[] = {
        {"sortkeys", 0, 0, G_OPTION_ARG_NONE, &sort_keys, "Sort the keys at every level"},
        {0},
    };
    g_autoptr(LntProfile) profile = load(cli, entries, error);
    if (!profile)
        return CLI_ERROR;
    g_autoptr(GString) out = g_string_new(NULL);
    lnt_print_functions(profile, sort_keys, out);
    return print_line(cli, out->str);
}

static int get_code(Cli *cli, GError **error)
{
    g_autoptr(LntProfile) profile = load(cli, NULL, error);
    if (!profile)
        return CLI_ERROR;
    LntFunction *function = g_hash_table_lookup(profile->by_name, cli->arguments[1]);
    if (!function)
        set_error(error, ERROR_NOT_FOUND, "there is no function '%s'; getFunctions lists them",
                  cli->arguments[1]);
    if (!function || !lnt_load_code(profile, function, error)) {
        g_prefix_error(error, "%s: ", cli->arguments[0]);
        return CLI_ERROR;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    lnt_print_code(function, out);
    return print_line(cli, out->str);
}

static int render(Cli *cli, GError **error)
{
    g_autoptr(LntProfile) profile = load(cli, NULL, error);
    g_autoptr(GBytes) content =
        profile ? lnt_serialise(profile, profile->version, &cli->monitor, error) : NULL;
    if (!content)
        return CLI_ERROR;
    g_autofree char *text =
        g_base64_encode(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    cli_print(cli, "%s%s", text, isatty(STDOUT_FILENO) ? "\n" : "");
    return EXIT_DONE;
}

static int save_in(Cli *cli, const LntProfile *profile, GBytes *content, const char *directory,
                   const char *prefix, GError **error)
{
    g_autofree char *name = lnt_save_in_directory(content, directory, prefix ? prefix : "", error);
    if (!name)
        return CLI_ERROR;
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *printable = text_printable(profile->was_rendered ? path : name);
    return print_line(cli, printable);
}

static int save(Cli *cli, GError **error)
{
    g_autofree char *directory = NULL;
    g_autofree char *prefix = NULL;
    int version = -1;
    const GOptionEntry entries[] = {
        {"dir", 0, 0, G_OPTION_ARG_FILENAME, &directory, "Save under a new name here", "DIR"},
        {"prefix", 0, 0, G_OPTION_ARG_FILENAME, &prefix, "Start the new name with this", "TEXT"},
        {"as-version", 0, 0, G_OPTION_ARG_INT, &version, "1 or 2 (default: as it is)", "N"},
        {0},
    };
    g_autoptr(LntProfile) profile = load(cli, entries, error);
    if (!profile || !cli_check_range("--as-version", version, 1, 2, error))
        return CLI_ERROR;
    const char *output = cli->arguments[1];
    if (!output == !directory) {
        set_error(error, ERROR_USAGE, "give either OUTPUT or --dir");
        return CLI_ERROR;
    }
    g_autoptr(GBytes) content = lnt_serialise(
        profile, version > 0 ? (unsigned)version : profile->version, &cli->monitor, error);
    if (!content)
        return CLI_ERROR;
    if (directory || prefix || g_str_has_suffix(output, "/") ||
        g_file_test(output, G_FILE_TEST_IS_DIR))
        return save_in(cli, profile, content, directory ? directory : output, prefix, error);
    return cli_write(cli, output, content, error) ? EXIT_DONE : CLI_ERROR;
}

#define LNT_COMMAND(function, word, operands, fewest, most, text) \
    static const Command function##_command = {                   \
        .name = "lnt " word,                                      \
        .usage = (operands),                                      \
        .summary = (text),                                        \
        .description = INPUT_HELP,                                \
        .min_operands = (fewest),                                 \
        .max_operands = (most),                                   \
        .run = (function),                                        \
    };                                                            \
    REGISTER_COMMAND(function##_command)

LNT_COMMAND(upgrade, "upgrade", "INPUT OUTPUT", 2, 2, "Write an LNT profile as version 2");
LNT_COMMAND(get_version, "getVersion", "INPUT", 1, 1, "Print an LNT profile's version");
LNT_COMMAND(get_disassembly_format, "getDisassemblyFormat", "INPUT", 1, 1,
            "Print the form of an LNT profile's instruction text");
LNT_COMMAND(get_totals, "getTopLevelCounters", "INPUT", 1, 1, "Print an LNT profile's totals");
LNT_COMMAND(get_functions, "getFunctions", "INPUT", 1, 1, "Print an LNT profile's functions");
LNT_COMMAND(get_code, "getCodeForFunction", "INPUT FUNCTION", 2, 2,
            "Print one function's instructions and their counters");
LNT_COMMAND(render, "render", "INPUT", 1, 1, "Print an LNT profile in base64");
LNT_COMMAND(save, "save", "INPUT (OUTPUT | --dir DIR)", 1, 2,
            "Save an LNT profile, or a rendered one, as a file");
