#include "store/import.h"
#include "cli/cli.h"

typedef struct {
    Importer importer;
    Table *table;
    size_t failures;
} Run;

static const Column columns[] = {{"id", "Input"}, {"status", "Status"}, {"file", "File"}, {0}};

static void add_row(Run *run, const char *path, int64_t id, bool is_new)
{
    table_add_int(run->table, id);
    table_show_as(run->table, "store:%" G_GINT64_FORMAT, id);
    table_add_text(run->table, is_new ? "imported" : "already there");
    table_add_text(run->table, path);
}

static void import_one(Run *run, const char *path, bool was_named);

static void import_folder(Run *run, const char *path, bool was_named)
{
    size_t before = table_row_count(run->table) + run->failures;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) entries = list_directory(path, &error);
    for (size_t i = 0; entries && i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        /* No FIFO, which would block, and no link to a folder, which could lead in a circle. */
        if (g_file_test(entry, G_FILE_TEST_IS_REGULAR) ||
            (g_file_test(entry, G_FILE_TEST_IS_DIR) && !g_file_test(entry, G_FILE_TEST_IS_SYMLINK)))
            import_one(run, entry, false);
    }
    if (!error && was_named && table_row_count(run->table) + run->failures == before)
        set_error(&error, ERROR_NOT_FOUND, "%s holds no profile", path);
    if (error) {
        monitor_warn(run->importer.monitor, "%s", error->message);
        run->failures++;
    }
}

/* One bad file does not stop the rest. In a folder, what is no profile is passed over. */
static void import_one(Run *run, const char *path, bool was_named)
{
    const Monitor *monitor = run->importer.monitor;
    monitor_progress(monitor, -1, "importing %s", path);
    bool is_new;
    g_autoptr(GError) error = NULL;
    int64_t id = import_path(&run->importer, path, &is_new, &error);
    if (id >= 0) {
        add_row(run, path, id, is_new);
    } else if (error_is(error, ERROR_UNSUPPORTED) && g_file_test(path, G_FILE_TEST_IS_DIR)) {
        import_folder(run, path, was_named);
    } else if (error_is(error, ERROR_UNSUPPORTED) && !was_named) {
        monitor_note(monitor, "passed over: %s", error->message);
    } else {
        monitor_warn(monitor, "%s", error->message);
        run->failures++;
    }
}

static int run_import(Cli *cli, GError **error)
{
    g_autofree char *host = NULL;
    g_autofree char *service = NULL;
    g_autofree char *symfs = NULL;
    g_autofree char *kallsyms = NULL;
    g_auto(GStrv) debug_directories = NULL;
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        {"host", 0, 0, text, &host, "The host that the profiles are from", "NAME"},
        {"service", 0, 0, text, &service, "The service that they are of", "NAME"},
        {"symfs", 0, 0, text, &symfs, "Look for binaries beneath this folder", "DIR"},
        {"debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &debug_directories,
         "Look for debug files here", "DIR"},
        {"kallsyms", 0, 0, text, &kallsyms, "The recorded kernel's symbols", "FILE"},
        {0},
    };
    if (!cli_parse(cli, error, entries, NULL))
        return CLI_ERROR;
    g_autoptr(Store) store = store_open(cli->store, error);
    if (!store)
        return CLI_ERROR;
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(&(SymbolizerOptions){
        .symfs = symfs,
        .debug_directories = debug_directories,
        .kallsyms = kallsyms,
        .monitor = &cli->monitor,
    });
    g_autoptr(Table) table = table_new(columns);
    Run run = {.importer = {store, symbolizer, host, service, &cli->monitor}, .table = table};
    for (size_t i = 0; i < cli->argument_count; i++)
        import_one(&run, cli->arguments[i], true);
    if (table_row_count(table) > 0 || cli->format != FORMAT_TABLE)
        cli_print_table(cli, table, "profiles");
    if (run.failures == 0)
        return EXIT_DONE;
    set_error(error, ERROR_FAILED, "%zu of %zu could not be imported", run.failures,
              run.failures + table_row_count(table));
    return CLI_ERROR;
}

static const Command command = {
    .name = "import",
    .usage = "FILE...",
    .summary = "Add profiles to the store",
    .description = "A FILE is in any format that report reads, or a folder of such files.\n"
                   "One that the store has already, under any name, is not added again.",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .takes_format = true,
    .takes_store = true,
    .run = run_import,
};
REGISTER_COMMAND(command);
