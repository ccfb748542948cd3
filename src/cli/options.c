#include "cli/cli.h"

#include "cli/quantities.h"

/* An option whose value is checked once GLib has found it. */
typedef struct {
    GOptionEntry entry; /* as the command declared it */
    char *digits;       /* of an integer; GLib would read "010" as 8, and take a sign */
} Option;

static void option_free(Option *option)
{
    g_free(option->digits);
    g_free(option);
}

static bool is_integer(const GOptionEntry *entry)
{
    return entry->arg == G_OPTION_ARG_INT || entry->arg == G_OPTION_ARG_INT64;
}

static void add_options(GOptionContext *context, const GOptionEntry *entries, GPtrArray *options)
{
    for (; entries->long_name; entries++) {
        Option *option = g_memdup2(&(Option){*entries}, sizeof(Option));
        g_ptr_array_add(options, option);
        GOptionEntry alone[] = {*entries, {0}};
        if (is_integer(entries)) {
            alone->arg = G_OPTION_ARG_FILENAME;
            alone->arg_data = &option->digits;
        }
        g_option_context_add_main_entries(context, alone, NULL);
    }
}

static bool store_integer(const Option *option, const char *name, GError **error)
{
    bool is_wide = option->entry.arg == G_OPTION_ARG_INT64;
    int64_t value;
    if (!cli_parse_number(name, option->digits, is_wide ? INT64_MAX : INT_MAX, &value, error))
        return false;
    if (is_wide)
        *(int64_t *)option->entry.arg_data = value;
    else
        *(int *)option->entry.arg_data = (int)value;
    return true;
}

/* That is what an unset shell variable leaves, and it must not come to mean the default. */
static bool is_wrongly_empty(const GOptionEntry *entry)
{
    static const char *const free_texts[] = {"TEXT", "LABEL", "FLAGS", NULL};
    if (!entry->arg_description || g_strv_contains(free_texts, entry->arg_description))
        return false;
    if (entry->arg == G_OPTION_ARG_FILENAME)
        return g_strcmp0(*(char **)entry->arg_data, "") == 0;
    if (entry->arg != G_OPTION_ARG_FILENAME_ARRAY)
        return false;
    const char *const *values = *(const char *const **)entry->arg_data;
    return values && g_strv_contains(values, "");
}

static bool check_values(const GPtrArray *options, GError **error)
{
    for (size_t i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        g_autofree char *name = g_strconcat("--", option->entry.long_name, NULL);
        if (is_wrongly_empty(&option->entry))
            return fail(error, ERROR_USAGE, "%s was given an empty value", name);
        if (option->digits && !store_integer(option, name, error))
            return false;
    }
    return true;
}

#define WORKLOAD_HINT "; put -- before a command to run"

static bool check_operands(const Cli *cli, GError **error)
{
    const Command *command = cli->command;
    if (cli->argument_count > command->max_operands) {
        const char *hint = command->takes_workload ? WORKLOAD_HINT : "";
        return fail(error, ERROR_USAGE, "unexpected argument '%s'%s",
                    cli->arguments[command->max_operands], hint);
    }
    if (cli->argument_count < command->min_operands)
        return fail(error, ERROR_USAGE, "an argument is missing");
    return !g_strv_contains((const char *const *)cli->arguments, "") ||
           fail(error, ERROR_USAGE, "an argument is empty");
}

/* Cuts the arguments at `--` and returns what follows it, or NULL. */
static char **cut_at_separator(char **arguments)
{
    for (; *arguments; arguments++) {
        if (g_str_equal(*arguments, "--")) {
            *arguments = NULL;
            return arguments + 1;
        }
    }
    return NULL;
}

static GOptionContext *new_context(Cli *cli)
{
    const Command *command = cli->command;
    g_autofree char *name = g_strconcat("perfsmith ", command->name, NULL);
    g_set_prgname(name);
    GOptionContext *context = g_option_context_new(command->usage);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, command->description);
    return context;
}

static bool parse_options(Cli *cli, GOptionContext *context, GError **error)
{
    char **rest = cut_at_separator(cli->arguments);
    /* GLib skips the first word, which is the command's name, and moves the operands up to it. */
    char **argv = cli->arguments - 1;
    int argc = (int)g_strv_length(argv);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(context, &argc, &argv, &cause)) {
        cause->message[0] = g_ascii_tolower(cause->message[0]);
        bool may_be_the_workloads =
            cli->command->takes_workload && !rest && cause->code == G_OPTION_ERROR_UNKNOWN_OPTION;
        return fail(error, ERROR_USAGE, "%s%s", cause->message,
                    may_be_the_workloads ? WORKLOAD_HINT : "");
    }
    cli->argument_count = (size_t)argc - 1;
    if (cli->command->takes_workload) {
        cli->workload = rest && *rest ? rest : NULL;
    } else {
        while (rest && *rest)
            cli->arguments[cli->argument_count++] = *rest++;
    }
    cli->arguments[cli->argument_count] = NULL;
    return true;
}

static bool parse_format(Cli *cli, const char *name, GError **error)
{
    if (!cli->command->takes_json_lines)
        return table_format_parse(name, &cli->format, error);
    cli->is_json_lines = name && g_ascii_strcasecmp(name, "jsonl") == 0;
    return table_format_parse(cli->is_json_lines ? "json" : name, &cli->format, NULL) ||
           fail(error, ERROR_USAGE, "--format takes table, csv, json or jsonl, not '%s'", name);
}

bool cli_parse(Cli *cli, GError **error, ...)
{
    g_autoptr(GPtrArray) options = g_ptr_array_new_with_free_func((GDestroyNotify)option_free);
    g_autoptr(GOptionContext) context = new_context(cli);
    va_list lists;
    va_start(lists, error);
    for (const GOptionEntry *entries; (entries = va_arg(lists, const GOptionEntry *));)
        add_options(context, entries, options);
    va_end(lists);

    g_autofree char *format = NULL;
    const char *formats = cli->command->takes_json_lines ? "table (default), csv, json or jsonl"
                                                         : "table (default), csv or json";
    const GOptionEntry format_option[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, formats, "FORMAT"},
        {0},
    };
    const GOptionEntry store_option[] = {
        {"store", 0, 0, G_OPTION_ARG_FILENAME, &cli->store,
         "The store to use (default: PERFSMITH_STORE, else your own)", "STORE"},
        {0},
    };
    if (cli->command->takes_format)
        add_options(context, format_option, options);
    if (cli->command->takes_store)
        add_options(context, store_option, options);

    return parse_options(cli, context, error) && check_values(options, error) &&
           check_operands(cli, error) && parse_format(cli, format, error);
}

size_t cli_row_limit(const Cli *cli, int given, size_t for_people)
{
    if (given >= 0)
        return (size_t)given;
    return cli->format == FORMAT_TABLE ? for_people : 0;
}
