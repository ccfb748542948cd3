#include "record/procfs.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/proc_maps.h"

#include <stdlib.h>

static int compare_ints(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static GArray *numbered_entries(const char *folder)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(DIR) entries = opendir(folder);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        int number = (int)strtol(entry->d_name, NULL, 10);
        if (number > 0)
            g_array_append_val(numbers, number);
    }
    g_array_sort(numbers, compare_ints);
    return numbers;
}

GArray *procfs_processes(void)
{
    return numbered_entries("/proc");
}

GArray *procfs_threads(pid_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
    return numbered_entries(folder);
}

GArray *procfs_parse_list(const char *text)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
    for (char *next = (char *)text; next && g_ascii_isdigit(*next); next += *next != '\0') {
        int first = (int)strtol(next, &next, 10);
        int last = *next == '-' ? (int)strtol(next + 1, &next, 10) : first;
        for (int number = first; number <= last; number++)
            g_array_append_val(numbers, number);
    }
    g_array_sort(numbers, compare_ints);
    return numbers;
}

static GArray *read_numbers(const char *path)
{
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return procfs_parse_list(text);
}

GArray *procfs_cgroup_processes(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL);
    return read_numbers(path);
}

GArray *procfs_cgroup_threads(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "cgroup.threads", NULL);
    return read_numbers(path);
}

GArray *procfs_online_cpus(void)
{
    GArray *cpus = read_numbers("/sys/devices/system/cpu/online");
    /* A container may have no /sys. */
    int count = cpus->len ? 0 : (int)sysconf(_SC_NPROCESSORS_ONLN);
    for (int cpu = 0; cpu < count; cpu++)
        g_array_append_val(cpus, cpu);
    return cpus;
}

char *procfs_read(pid_t pid, const char *name, gsize *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, size, NULL) ? text : NULL;
}

/* The number after `key` in a task's status, or 0. */
static pid_t status_number(pid_t tid, const char *key)
{
    g_autofree char *text = procfs_read(tid, "status", NULL);
    const char *line = text ? strstr(text, key) : NULL;
    return line ? (pid_t)strtol(line + strlen(key), NULL, 10) : 0;
}

pid_t procfs_process_of(pid_t tid)
{
    return status_number(tid, "\nTgid:");
}

bool procfs_descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && pid != ancestor)
        pid = procfs_parent_of(pid);
    return pid == ancestor;
}

int64_t procfs_birth_ns(pid_t pid)
{
    enum { START_FIELD = 19 };
    g_autofree char *text = procfs_read(pid, "stat", NULL);
    const char *end = text ? g_strrstr(text, ") ") : NULL;
    g_auto(GStrv) fields = end ? g_strsplit(end + 2, " ", -1) : NULL;
    if (!fields || g_strv_length(fields) <= START_FIELD)
        return 0;
    return strtoll(fields[START_FIELD], NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

pid_t procfs_parent_of(pid_t pid)
{
    return status_number(pid, "\nPPid:");
}

char *procfs_name_if_running(pid_t pid)
{
    enum { FLAGS_FIELD = 6, FLAG_EXITING = 0x4 };
    g_autofree char *text = procfs_read(pid, "stat", NULL);
    if (!text)
        return NULL;
    const char *start = strchr(text, '(');
    const char *end = strrchr(text, ')');
    g_auto(GStrv) fields = start && end && end[1] ? g_strsplit(end + 2, " ", -1) : NULL;
    if (!fields || g_strv_length(fields) <= FLAGS_FIELD ||
        strtoul(fields[FLAGS_FIELD], NULL, 10) & FLAG_EXITING)
        return NULL;
    return g_strndup(start + 1, end - start - 1);
}

static void load_name(TaskTable *tasks, pid_t pid, pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/comm", pid, tid);
    g_autofree char *name = NULL;
    size_t length;
    if (!g_file_get_contents(path, &name, &length, NULL) || length == 0)
        return;
    name[length - 1] = '\0';
    task_table_apply(tasks, &(Change){.kind = CHANGE_NAME, .pid = pid, .tid = tid, .name = name});
}

static void load_map(TaskTable *tasks, pid_t pid, const MapsEntry *entry)
{
    Change map = {
        .kind = CHANGE_MAP,
        .pid = pid,
        .name = entry->name,
        .start = entry->start,
        .length = entry->end - entry->start,
        .file_offset = entry->file_offset,
        .device = entry->device,
        .inode = entry->inode,
    };
    task_table_apply(tasks, &map);
}

static void clear_entry(void *entry)
{
    g_free(((MapsEntry *)entry)->name);
}

static uint64_t load_bias(const MapsEntry *entry)
{
    return entry->start - entry->file_offset;
}

/* Anonymous code that fills a hole in a file's mappings is that file's, moved to huge pages. */
static MapsEntry as_it_was_loaded(const MapsEntry *before, MapsEntry entry, const MapsEntry *after)
{
    bool is_anonymous = !entry.inode || g_str_has_prefix(entry.name, "/anon_hugepage");
    bool fills_hole = before->inode && before->inode == after->inode &&
                      before->end == entry.start && entry.end == after->start &&
                      before->file_offset < after->file_offset;
    /* Some linkers give each segment a bias of its own. */
    bool has_bias =
        before->executable || after->executable || load_bias(before) == load_bias(after);
    if (!is_anonymous || !fills_hole || !has_bias || g_str_has_prefix(before->name, "/memfd:"))
        return entry;
    MapsEntry file = before->executable ? *before : *after;
    file.file_offset = entry.start - load_bias(&file);
    file.start = entry.start;
    file.end = entry.end;
    return file;
}

/* False if the thread has no memory: it is the kernel's, or has ended. */
static bool load_maps(TaskTable *tasks, pid_t pid, pid_t tid)
{
    g_autoptr(ProcMaps) maps = proc_maps_open(pid, tid);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(MapsEntry));
    g_array_set_clear_func(entries, clear_entry);
    for (MapsEntry entry; proc_maps_next(maps, &entry);) {
        entry.name = g_strdup(entry.name);
        g_array_append_val(entries, entry);
    }
    for (size_t i = 0; i < entries->len; i++) {
        const MapsEntry *entry = &g_array_index(entries, MapsEntry, i);
        bool is_inner = i > 0 && i + 1 < entries->len;
        MapsEntry loaded = is_inner ? as_it_was_loaded(entry - 1, *entry, entry + 1) : *entry;
        if (entry->executable)
            load_map(tasks, pid, &loaded);
    }
    return entries->len > 0;
}

void procfs_load_process(TaskTable *tasks, pid_t pid)
{
    g_autoptr(GArray) threads = procfs_threads(pid);
    bool has_maps = false;
    for (size_t i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, int, i);
        load_name(tasks, pid, tid);
        has_maps = has_maps || load_maps(tasks, pid, tid);
    }
}
