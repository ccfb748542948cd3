#include "cli/target_options.h"

#include "base/text.h"
#include "cli/quantities.h"
#include "cli/recording.h"

void target_options_clear(TargetOptions *options)
{
    g_strfreev(options->pid_lists);
    g_strfreev(options->cgroups);
    g_clear_pointer(&options->pids, g_array_unref);
}

const GOptionEntry *target_options_entries(TargetOptions *options)
{
    const GOptionEntry entries[TARGET_OPTION_COUNT] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->pid_lists,
         "Record running processes", "PID[,PID...]"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->cgroups,
         "Record a cgroup and those beneath it; may be repeated", "PATH"},
        {"all", 'a', 0, G_OPTION_ARG_NONE, &options->machine, "Record the whole machine", NULL},
    };
    memcpy(options->entries, entries, sizeof entries);
    return options->entries;
}

static bool add_pid(GArray *pids, const char *word, GError **error)
{
    int64_t number;
    if (!cli_parse_number("--pid", word, INT_MAX, &number, error) ||
        !cli_check_range("--pid", number, 1, INT_MAX, error))
        return false;
    g_array_append_vals(pids, &(pid_t){(pid_t)number}, 1);
    return true;
}

static bool parse_pids(TargetOptions *options, GError **error)
{
    for (char **list = options->pid_lists; list && *list; list++) {
        /* Spaces and line ends too, as from pidof and pgrep. */
        g_auto(GStrv) words = g_strsplit_set(*list, ", \n", -1);
        for (char **word = words; *word; word++) {
            if (**word && !add_pid(options->pids, *word, error))
                return false;
        }
    }
    return !options->pid_lists || options->pids->len > 0 ||
           fail(error, ERROR_USAGE, "--pid was given no process id");
}

bool target_options_resolve(TargetOptions *options, const Cli *cli, RecordTarget *target,
                            GError **error)
{
    options->pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    if (!parse_pids(options, error))
        return false;
    options->command = recording_command(cli);
    *target = (RecordTarget){
        .command = cli->workload ? &options->command : NULL,
        .pids = (const pid_t *)options->pids->data,
        .pid_count = options->pids->len,
        .cgroups = options->cgroups,
        .machine = options->machine,
    };
    return target_check(target, error);
}

char *target_options_describe(const TargetOptions *options)
{
    if (options->command.argv)
        return text_join_command(options->command.argv);
    if (options->machine)
        return g_strdup("the whole machine");
    g_autofree char *list = g_strjoinv(",", options->cgroups ?: options->pid_lists);
    return g_strconcat(options->cgroups ? "cgroup " : "process ", list, NULL);
}
