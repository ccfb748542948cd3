#include "deploy/running.h"

#include "base/cleanup.h"
#include "base/proc_maps.h"
#include "base/spare.h"

#include <stdlib.h>

/* Turns the kernel's name for a mapped file into its installed path; true if they differ. */
static bool strip_to_installed_path(char *mapped)
{
    size_t length = strlen(mapped);
    proc_maps_cut_deleted(mapped);
    return strlen(spare_path_restore(mapped)) != length;
}

static void note_runner(GArray *runners, pid_t pid, bool is_stale)
{
    RunningProcess *last =
        runners->len ? &g_array_index(runners, RunningProcess, runners->len - 1) : NULL;
    if (last && last->pid == pid)
        last->is_stale |= is_stale;
    else
        g_array_append_val(runners, ((RunningProcess){pid, is_stale}));
}

static void scan_process(pid_t pid, GHashTable *found)
{
    g_autoptr(ProcMaps) maps = proc_maps_open(pid, pid);
    for (MapsEntry entry; proc_maps_next(maps, &entry);) {
        if (!entry.executable)
            continue;
        bool is_stale = strip_to_installed_path(entry.name);
        GArray *runners = g_hash_table_lookup(found, entry.name);
        if (runners)
            note_runner(runners, pid, is_stale);
    }
}

GHashTable *running_find(const char *const *paths)
{
    GHashTable *found =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    for (const char *const *path = paths; *path; path++)
        g_hash_table_insert(found, g_strdup(*path),
                            g_array_new(FALSE, FALSE, sizeof(RunningProcess)));
    g_autoptr(DIR) processes = *paths ? opendir("/proc") : NULL;
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            scan_process(pid, found);
    }
    return found;
}

char *running_stale_pids(const GArray *runners)
{
    GString *pids = g_string_new(NULL);
    for (guint i = 0; i < runners->len; i++) {
        const RunningProcess *runner = &g_array_index(runners, RunningProcess, i);
        if (runner->is_stale)
            g_string_append_printf(pids, "%s%d", pids->len ? " " : "", runner->pid);
    }
    return g_string_free(pids, pids->len == 0);
}
