#include "trial/process_tree.h"

#include "base/clock.h"
#include "record/procfs.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum { STAT_STATE, STAT_PARENT, STAT_REAPED_USER = 13, STAT_REAPED_SYSTEM, STAT_THREADS = 17 };

struct ProcessTree {
    pid_t root;
    GArray *processes;
    /* The rest of the machine, which is not read again: the tree is looked at many times a second.
     */
    GHashTable *strangers;
};

ProcessTree *process_tree_new(pid_t root)
{
    ProcessTree *tree = g_new(ProcessTree, 1);
    *tree = (ProcessTree){root, g_array_new(FALSE, FALSE, sizeof(TreeProcess)),
                          g_hash_table_new(NULL, NULL)};
    return tree;
}

void process_tree_free(ProcessTree *tree)
{
    g_array_unref(tree->processes);
    g_hash_table_unref(tree->strangers);
    g_free(tree);
}

static bool read_stat(pid_t pid, const char *name, TreeProcess *process)
{
    g_autofree char *text = procfs_read(pid, name, NULL);
    const char *name_end = text ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = name_end ? g_strsplit(name_end + 2, " ", STAT_THREADS + 2) : NULL;
    if (!fields || g_strv_length(fields) <= STAT_THREADS)
        return false;
    double ticks = g_ascii_strtod(fields[STAT_REAPED_USER], NULL) +
                   g_ascii_strtod(fields[STAT_REAPED_SYSTEM], NULL);
    *process = (TreeProcess){
        .pid = pid,
        .parent = (pid_t)strtol(fields[STAT_PARENT], NULL, 10),
        .state = *fields[STAT_STATE],
        .threads = strtol(fields[STAT_THREADS], NULL, 10),
        .reaped_cpu_seconds = ticks / (double)sysconf(_SC_CLK_TCK),
    };
    return true;
}

/* One whose parent has just ended belongs to neither side, until the next look. */
static void sort_out(ProcessTree *tree, GArray *unknown)
{
    g_autoptr(GHashTable) ours = g_hash_table_new(NULL, NULL);
    g_hash_table_add(ours, GINT_TO_POINTER(tree->root));
    for (size_t left = SIZE_MAX; unknown->len < left;) {
        left = unknown->len;
        size_t kept = 0;
        for (size_t i = 0; i < left; i++) {
            TreeProcess process = g_array_index(unknown, TreeProcess, i);
            void *parent = GINT_TO_POINTER(process.parent);
            if (g_hash_table_contains(ours, parent)) {
                g_hash_table_add(ours, GINT_TO_POINTER(process.pid));
                g_array_append_val(tree->processes, process);
            } else if (process.parent == 0 || g_hash_table_contains(tree->strangers, parent)) {
                g_hash_table_add(tree->strangers, GINT_TO_POINTER(process.pid));
            } else {
                g_array_index(unknown, TreeProcess, kept++) = process;
            }
        }
        g_array_set_size(unknown, kept);
    }
}

const GArray *process_tree_list(ProcessTree *tree)
{
    g_autoptr(GHashTable) known_strangers = tree->strangers;
    tree->strangers = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) unknown = g_array_new(FALSE, FALSE, sizeof(TreeProcess));
    g_autoptr(GArray) pids = procfs_processes();
    for (size_t i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, int, i);
        TreeProcess process;
        if (g_hash_table_contains(known_strangers, GINT_TO_POINTER(pid)))
            g_hash_table_add(tree->strangers, GINT_TO_POINTER(pid));
        else if (pid != tree->root && read_stat(pid, "stat", &process))
            g_array_append_val(unknown, process);
    }
    g_array_set_size(tree->processes, 0);
    sort_out(tree, unknown);
    return tree->processes;
}

static bool has_thread_awake(const TreeProcess *process)
{
    g_autoptr(GArray) threads = procfs_threads(process->pid);
    for (size_t i = 0; i < threads->len; i++) {
        g_autofree char *name = g_strdup_printf("task/%d/stat", g_array_index(threads, int, i));
        TreeProcess thread;
        if (read_stat(process->pid, name, &thread) && thread.state == 'R')
            return true;
    }
    return false;
}

static bool looks_asleep(ProcessTree *tree)
{
    const GArray *processes = process_tree_list(tree);
    for (size_t i = 0; i < processes->len; i++) {
        const TreeProcess *process = &g_array_index(processes, TreeProcess, i);
        if (process->threads > 1 ? has_thread_awake(process) : process->state == 'R')
            return false;
    }
    return processes->len > 0 && g_array_index(processes, TreeProcess, 0).state != 'Z';
}

/* Work that passes from one process to another can slip through one look. */
bool process_tree_is_asleep(ProcessTree *tree)
{
    for (int look = 0; look < 2; look++) {
        if (!looks_asleep(tree))
            return false;
    }
    return true;
}

static double own_cpu_seconds(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return 0;
    return (double)used.tv_sec + (double)used.tv_nsec / NS_PER_SECOND;
}

double process_tree_cpu_seconds(ProcessTree *tree)
{
    const GArray *processes = process_tree_list(tree);
    TreeProcess root = {0};
    read_stat(tree->root, "stat", &root);
    double seconds = root.reaped_cpu_seconds;
    for (size_t i = 0; i < processes->len; i++) {
        const TreeProcess *process = &g_array_index(processes, TreeProcess, i);
        seconds += own_cpu_seconds(process->pid) + process->reaped_cpu_seconds;
    }
    return seconds;
}

uint64_t process_tree_memory(ProcessTree *tree)
{
    static const char key[] = "\nPss:";
    const GArray *processes = process_tree_list(tree);
    uint64_t bytes = 0;
    for (size_t i = 0; i < processes->len; i++) {
        pid_t pid = g_array_index(processes, TreeProcess, i).pid;
        g_autofree char *text = procfs_read(pid, "smaps_rollup", NULL);
        const char *line = text ? strstr(text, key) : NULL;
        if (line)
            bytes += g_ascii_strtoull(line + strlen(key), NULL, 10) * 1024;
    }
    return bytes;
}

void process_tree_signal(ProcessTree *tree, int signal_number)
{
    const GArray *processes = process_tree_list(tree);
    for (size_t i = processes->len; i > 0; i--)
        kill(g_array_index(processes, TreeProcess, i - 1).pid, signal_number);
}
