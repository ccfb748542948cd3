#include "cli/range.h"
#include "views/inventory.h"

enum { ROWS_FOR_PEOPLE = 40, WINDOWS_FOR_PEOPLE = 5 };

#define KEPT_KINDS \
    (KIND_BIT(PROFILE_RECORDING) | KIND_BIT(PROFILE_IMPORT) | KIND_BIT(PROFILE_TRAINING))

typedef struct {
    HistoryQuery query;
    unsigned kinds; /* 0: not chosen */
    int limit;      /* negative: not chosen */
} Choice;

static bool parse_kinds(GStrv names, unsigned *kinds, GError **error)
{
    static const ProfileKind listed[] = {PROFILE_RECORDING, PROFILE_IMPORT, PROFILE_TRAINING,
                                         PROFILE_WINDOW,    PROFILE_HOUR,   PROFILE_DAY};
    for (; names && *names; names++) {
        unsigned named = 0;
        for (size_t i = 0; i < G_N_ELEMENTS(listed); i++) {
            g_autofree char *plural = g_strconcat(profile_kind_name(listed[i]), "s", NULL);
            if (g_ascii_strcasecmp(*names, profile_kind_name(listed[i])) == 0 ||
                g_ascii_strcasecmp(*names, plural) == 0)
                named = KIND_BIT(listed[i]);
        }
        if (!named)
            return fail(error, ERROR_USAGE,
                        "--kind takes recording, import, training, window, hour or day, not '%s'",
                        *names);
        *kinds |= named;
    }
    return true;
}

/* Adds at most `limit` profiles of these kinds, and sets `is_cut` if there are more. */
static bool add_entries(Store *store, const HistoryQuery *query, unsigned kinds, size_t limit,
                        GPtrArray *entries, bool *is_cut, GError **error)
{
    GPtrArray *found = store_list_profiles(store, query, kinds, limit ? limit + 1 : 0, error);
    if (!found)
        return false;
    if (limit > 0 && found->len > limit) {
        g_ptr_array_set_size(found, (int)limit);
        *is_cut = true;
    }
    g_ptr_array_extend_and_steal(entries, found);
    return true;
}

static bool has_other_hosts(const GPtrArray *entries)
{
    for (size_t i = 0; i < entries->len; i++) {
        const ProfileEntry *entry = entries->pdata[i];
        if (entry->service || g_strcmp0(entry->host, g_get_host_name()) != 0)
            return true;
    }
    return false;
}

static bool list_profiles(Cli *cli, Store *store, const Choice *choice, size_t limit,
                          GError **error)
{
    const HistoryQuery *query = &choice->query;
    const unsigned windows = KIND_BIT(PROFILE_WINDOW);
    /* For people, a daemon's windows must not crowd out the rest. */
    bool is_overview = cli->format == FORMAT_TABLE && !choice->kinds && choice->limit < 0;
    unsigned kinds = choice->kinds ? choice->kinds : KEPT_KINDS | (is_overview ? 0 : windows);
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    bool is_cut = false;
    if (!add_entries(store, query, kinds, limit, entries, &is_cut, error) ||
        (is_overview &&
         !add_entries(store, query, windows, WINDOWS_FOR_PEOPLE, entries, &is_cut, error)) ||
        (is_overview && entries->len == 0 &&
         !add_entries(store, query, KIND_BIT(PROFILE_HOUR), limit, entries, &is_cut, error)))
        return false;
    g_autoptr(Table) table = inventory_of_profiles(entries, has_other_hosts(entries));
    if (entries->len > 0 || cli->format != FORMAT_TABLE)
        cli_print_table(cli, table, "profiles");
    else
        monitor_note(&cli->monitor, "no such profile is in %s; record, import and daemon add them",
                     store_name(store));
    if (is_cut && cli->format == FORMAT_TABLE)
        monitor_note(&cli->monitor,
                     "(there are more; --limit 0 shows all, --kind hour the roll-ups)");
    return true;
}

static int run(Cli *cli, GError **error)
{
    g_auto(Range) range = {0};
    g_auto(GStrv) kinds = NULL;
    gboolean of_binaries = FALSE;
    gboolean of_jobs = FALSE;
    Choice choice = {.limit = -1};
    const GOptionEntry entries[] = {
        {"kind", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &kinds,
         "recording, import, training, window, hour or day", "KIND"},
        {"binaries", 0, 0, G_OPTION_ARG_NONE, &of_binaries, "List each build that was sampled"},
        {"jobs", 0, 0, G_OPTION_ARG_NONE, &of_jobs, "List a fleet's jobs and rollouts"},
        {"limit", 'n', 0, G_OPTION_ARG_INT, &choice.limit,
         "At most N rows; 0 for all (default: 40 in a table, else all)", "N"},
        {0},
    };
    if (!cli_parse(cli, error, entries, range_options(&range), NULL) ||
        !range_query(&range, OPERAND_RANGE, &choice.query, error) ||
        !parse_kinds(kinds, &choice.kinds, error))
        return CLI_ERROR;
    if (of_binaries + of_jobs + (kinds != NULL) > 1 || (of_jobs && range_is_given(&range))) {
        set_error(error, ERROR_USAGE,
                  "give one of --kind, --binaries and --jobs; --jobs takes no range");
        return CLI_ERROR;
    }
    g_autoptr(Store) store = store_open_read_only(cli->store, error);
    if (!store)
        return CLI_ERROR;
    size_t limit = cli_row_limit(cli, choice.limit, ROWS_FOR_PEOPLE);
    if (!of_binaries && !of_jobs)
        return list_profiles(cli, store, &choice, limit, error) ? EXIT_DONE : CLI_ERROR;
    g_autoptr(Table) table = of_jobs ? inventory_of_jobs(store, limit, error)
                                     : inventory_of_binaries(store, &choice.query, limit, error);
    if (!table)
        return CLI_ERROR;
    const char *key = of_jobs ? "jobs" : "binaries";
    if (table_row_count(table) > 0 || cli->format != FORMAT_TABLE)
        cli_print_table(cli, table, key);
    else
        monitor_note(&cli->monitor, "%s has no such %s", store_name(store), key);
    return EXIT_DONE;
}

static const Command command = {
    .name = "list",
    .usage = "",
    .summary = "Show what the store holds",
    .description =
        "Newest first. The first column is an INPUT for report, annotate, diff and export.",
    .takes_format = true,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
