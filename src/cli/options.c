#include "cli/cli.h"

static bool check_operands(const Cli *cli, GError **error)
{
    const Command *command = cli->command;
    if (cli->argument_count > command->max_operands) {
        const char *hint = command->takes_workload ? "; put -- before a command to run" : "";
        return fail(error, ERROR_USAGE, "unexpected argument '%s'%s",
                    cli->arguments[command->max_operands], hint);
    }
    if (cli->argument_count < command->min_operands)
        return fail(error, ERROR_USAGE, "an argument is missing");
    return true;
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
        return fail(error, ERROR_USAGE, "%s", cause->message);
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

bool cli_parse(Cli *cli, GError **error, ...)
{
    g_autoptr(GOptionContext) context = new_context(cli);
    va_list lists;
    va_start(lists, error);
    for (const GOptionEntry *entries; (entries = va_arg(lists, const GOptionEntry *));)
        g_option_context_add_main_entries(context, entries, NULL);
    va_end(lists);

    g_autofree char *format = NULL;
    const GOptionEntry format_option[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "table (default), csv or json", "FORMAT"},
        {0},
    };
    const GOptionEntry store_option[] = {
        {"store", 0, 0, G_OPTION_ARG_FILENAME, &cli->store,
         "The store to use (default: PERFSMITH_STORE, else your own)", "STORE"},
        {0},
    };
    if (cli->command->takes_format)
        g_option_context_add_main_entries(context, format_option, NULL);
    if (cli->command->takes_store)
        g_option_context_add_main_entries(context, store_option, NULL);

    return parse_options(cli, context, error) && check_operands(cli, error) &&
           table_format_parse(format, &cli->format, error);
}
