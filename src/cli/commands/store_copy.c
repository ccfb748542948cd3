#include "cli/cli.h"
#include "store/copy.h"

static const Column columns[] = {{"profiles", "Profiles"},
                                 {"attempts", "Attempts"},
                                 {"deployments", "Deployments"},
                                 {"runs", "Runs"},
                                 {0}};

static int run(Cli *cli, GError **error)
{
    if (!cli_parse(cli, error, NULL))
        return CLI_ERROR;
    g_autoptr(Store) from = store_open_read_only(cli->arguments[0], error);
    if (!from)
        return CLI_ERROR;
    if (!store_exists(from)) {
        set_error(error, ERROR_NOT_FOUND, "there is no store at %s", store_name(from));
        return CLI_ERROR;
    }
    g_autoptr(Store) to = store_open(cli->arguments[1], error);
    cli_catch_interrupts(cli);
    CopyCounts counts;
    if (!to || !store_copy(from, to, &counts, &cli->monitor, error))
        return CLI_ERROR;
    g_autoptr(Table) table = table_new(columns);
    table_add_uint(table, counts.profiles);
    table_add_uint(table, counts.attempts);
    table_add_uint(table, counts.events);
    table_add_uint(table, counts.runs);
    cli_print_table(cli, table, "copied");
    return EXIT_DONE;
}

static const Command command = {
    .name = "store copy",
    .usage = "FROM TO",
    .summary = "Copy one store into another, such as a fleet's",
    .description = "Each is a folder or a postgresql:// URL. What TO has already is left out, so\n"
                   "the command can be run again. It prints how much was new.",
    .min_operands = 2,
    .max_operands = 2,
    .takes_format = true,
    .run = run,
};
REGISTER_COMMAND(command);
