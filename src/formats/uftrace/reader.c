#include "formats/uftrace/reader.h"

#include "formats/format.h"
#include "formats/uftrace/thread.h"

#include <inttypes.h>
#include <sys/stat.h>

typedef struct {
    const char *directory;
    const Monitor *monitor;
    UftraceInfo *info;
    Tasks *tasks;
    Schedule *schedule;
    Replay replay;
    GTree *threads;   /* by tid */
    GPtrArray *forks; /* of TracedProcess, by the time of their fork */
    size_t next_fork;
    bool keeps_time;
} Reading;

static void reading_clear(Reading *reading)
{
    g_clear_pointer(&reading->forks, g_ptr_array_unref);
    g_clear_pointer(&reading->threads, g_tree_unref);
    g_clear_pointer(&reading->replay.rules, payload_rules_free);
    g_clear_pointer(&reading->replay.segments, segment_log_free);
    g_clear_pointer(&reading->replay.tree, call_tree_free);
    g_clear_pointer(&reading->schedule, schedule_free);
    g_clear_pointer(&reading->tasks, tasks_free);
    g_clear_pointer(&reading->info, uftrace_info_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static int compare_tids(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    return (GPOINTER_TO_UINT(left) > GPOINTER_TO_UINT(right)) -
           (GPOINTER_TO_UINT(left) < GPOINTER_TO_UINT(right));
}

static int compare_fork_times(const void *left, const void *right)
{
    uint64_t left_time = (*(TracedProcess *const *)left)->fork_time;
    uint64_t right_time = (*(TracedProcess *const *)right)->fork_time;
    return (left_time > right_time) - (left_time < right_time);
}

static TracedThread *find_thread(const Reading *reading, uint32_t tid)
{
    return g_tree_lookup(reading->threads, GUINT_TO_POINTER(tid));
}

static bool add_file(Reading *reading, const char *name, GError **error)
{
    if (g_str_has_prefix(name, "perf-cpu") && g_str_has_suffix(name, ".dat"))
        return schedule_add_file(reading->schedule, reading->directory, name, error);
    char *rest;
    uint64_t tid = g_ascii_strtoull(name, &rest, 10);
    if (name[0] < '1' || name[0] > '9' || tid > INT32_MAX || !g_str_equal(rest, ".dat"))
        return true;
    TracedThread *thread = traced_thread_open(&reading->replay, tid, error);
    if (!thread)
        return false;
    g_tree_insert(reading->threads, GUINT_TO_POINTER(tid), thread);
    TracedProcess *process = tasks_process_of(reading->tasks, tid);
    if (process->pid == tid && process->parent)
        g_ptr_array_add(reading->forks, process);
    return true;
}

static TimeLog *begin_time_log(const Reading *reading)
{
    uint64_t start = UINT64_MAX;
    for (GTreeNode *node = g_tree_node_first(reading->threads); node;
         node = g_tree_node_next(node)) {
        uint64_t own = traced_thread_start(g_tree_node_value(node));
        start = MIN(start, own);
    }
    return time_log_new(start);
}

static bool open_files(Reading *reading, Profile *profile, GError **error)
{
    reading->info = uftrace_info_read(reading->directory, error);
    if (reading->info)
        reading->tasks = tasks_read(reading->directory, reading->info->has_relative_symbols, error);
    if (!reading->tasks)
        return false;
    reading->schedule = schedule_new();
    reading->replay.tree = call_tree_new(profile, reading->tasks);
    reading->replay.rules = payload_rules_new(reading->info, reading->directory);
    reading->replay.has_estimated_returns = reading->info->has_estimated_returns;
    reading->replay.first_time = UINT64_MAX;
    reading->threads =
        g_tree_new_full(compare_tids, NULL, NULL, (GDestroyNotify)traced_thread_free);
    reading->forks = g_ptr_array_new();

    g_autoptr(GDir) files = g_dir_open(reading->directory, 0, NULL);
    if (!files)
        return fail_errno(error, "cannot list the folder");
    for (const char *name; (name = g_dir_read_name(files));) {
        if (!add_file(reading, name, error))
            return false;
    }
    g_ptr_array_sort(reading->forks, compare_fork_times);
    if (reading->keeps_time)
        reading->replay.tree->times = begin_time_log(reading);
    return true;
}

static bool apply_forks(Reading *reading, uint64_t until, GError **error)
{
    for (; reading->next_fork < reading->forks->len; reading->next_fork++) {
        const TracedProcess *child = reading->forks->pdata[reading->next_fork];
        if (child->fork_time > until)
            break;
        TracedThread *parent = find_thread(reading, child->parent);
        if (!parent)
            continue;
        if (!traced_thread_advance(parent, child->fork_time, error))
            return false;
        traced_thread_inherit(find_thread(reading, child->pid), parent);
    }
    return true;
}

/* The kernel's events set the order, so that no file is held in memory or read twice. */
static bool replay_threads(Reading *reading, GError **error)
{
    enum { EVENTS_BETWEEN_CHECKS = 4096 };
    for (size_t count = 1;; count++) {
        ScheduleEvent event;
        if (!schedule_next(reading->schedule, &event, error) ||
            !apply_forks(reading, event.time, error))
            return false;
        if (event.kind == SCHEDULE_END)
            break;
        TracedThread *thread = find_thread(reading, event.tid);
        if (thread && !traced_thread_apply(thread, &event, error))
            return false;
        if (count % EVENTS_BETWEEN_CHECKS == 0 && !monitor_keep_going(reading->monitor, error))
            return false;
    }
    for (GTreeNode *node = g_tree_node_first(reading->threads); node;
         node = g_tree_node_next(node)) {
        if (!monitor_keep_going(reading->monitor, error) ||
            !traced_thread_finish(g_tree_node_value(node), error))
            return false;
    }
    return true;
}

static size_t count_missing_threads(const Reading *reading)
{
    size_t missing = 0;
    GHashTableIter listed;
    g_hash_table_iter_init(&listed, reading->tasks->thread_pids);
    for (void *tid; g_hash_table_iter_next(&listed, &tid, NULL);)
        missing += !find_thread(reading, GPOINTER_TO_UINT(tid));
    return missing;
}

static void warn_of_gaps(const Reading *reading, uint64_t lost)
{
    const Monitor *monitor = reading->monitor;
    const char *name = reading->directory;
    const CallTree *tree = reading->replay.tree;
    if (lost > 0)
        monitor_warn(monitor,
                     "%s: uftrace lost %" PRIu64 " records, so calls are missing and their "
                     "callers' self time is too high; record with a larger --buffer",
                     name, lost);
    if (reading->replay.cut_files > 0 || reading->schedule->is_cut)
        monitor_warn(monitor, "%s: a file of records is cut short; using what it has", name);
    if (count_missing_threads(reading) > 0)
        monitor_warn(monitor, "%s: %zu of the threads in task.txt have no records", name,
                     count_missing_threads(reading));
    if (tree->unnamed_count > 0)
        monitor_warn(monitor, "%s: %u addresses are in no .sym or .map file, and have no name",
                     name, tree->unnamed_count);
    if (tree->has_folded)
        monitor_warn(monitor,
                     "%s has too many call paths to keep; the later ones are under [other callers]",
                     name);
    if (reading->info->has_kernel_records)
        monitor_warn(monitor, "%s: kernel functions are not read, and count as their callers' time",
                     name);
}

static void add_facts(const Reading *reading, Profile *profile)
{
    static const char *const facts[][2] = {
        {"command", "cmdline"},
        {"host", "osinfo:hostname"},
        {"wait_status", "exit_status"},
        {"uftrace_version", "uftrace_version"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        const char *value = uftrace_info_value(reading->info, facts[i][1]);
        if (value)
            profile_set_fact(profile, facts[i][0], value);
    }
    const Replay *replay = &reading->replay;
    if (replay->last_time > replay->first_time)
        profile->duration_ns = (int64_t)MIN(replay->last_time - replay->first_time, INT64_MAX);
    profile->lost_samples = saturating_add(replay->lost, reading->schedule->lost);
}

static Profile *read_trace(Reading *reading, GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    if (!open_files(reading, profile, error) || !replay_threads(reading, error))
        return NULL;
    call_tree_finish(reading->replay.tree);
    add_facts(reading, profile);
    warn_of_gaps(reading, profile->lost_samples);
    return g_steal_pointer(&profile);
}

Profile *uftrace_read(const char *directory, const Monitor *monitor, GError **error)
{
    g_auto(Reading) reading = {.directory = directory, .monitor = monitor};
    return read_trace(&reading, error);
}

Profile *uftrace_read_with_segments(const char *directory, GArray *segments, GError **error)
{
    g_auto(Reading) reading = {.directory = directory, .replay.segments = segment_log_new()};
    Profile *profile = read_trace(&reading, error);
    if (profile)
        segment_log_list(reading.replay.segments, segments);
    return profile;
}

uint64_t uftrace_record_bytes(const char *directory)
{
    uint64_t bytes = 0;
    g_autoptr(GDir) files = g_dir_open(directory, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat status;
        if (g_str_has_suffix(name, ".dat") && stat(path, &status) == 0)
            bytes += (uint64_t)status.st_size;
    }
    return bytes;
}

static bool recognises(const Source *source)
{
    return !source->bytes && source->path && uftrace_has_signature(source->path);
}

static Profile *read_source(const Source *source, GError **error)
{
    g_auto(Reading) reading = {source->path, source->monitor, .keeps_time = source->keeps_time};
    return read_trace(&reading, error);
}

static const Reader reader = {.name = "uftrace", .recognises = recognises, .read = read_source};
REGISTER_READER(reader);
