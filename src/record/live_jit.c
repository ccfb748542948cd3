#include "record/live_jit.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "events/lineage.h"
#include "profile/merge.h"
#include "symbols/jit/home.h"
#include "symbols/jit/lookup.h"

#include <sys/stat.h>

/*
 * Samples of one address within one slice of time share a placeholder. Slices grow as placeholders
 * pile up, so that a long recording's memory does not follow its samples.
 */
#define FIRST_SLICE_NS (NS_PER_SECOND / 20)
enum {
    PLACEHOLDERS_PER_DOUBLING = 1 << 18,
    MAX_DOUBLINGS = 20,
    MAX_HELD_HOMES = 128,
    MAX_HELD_DUMPS = 512,
    FEWEST_PROCESSES_TO_SWEEP = 256,
};

struct LiveJit {
    LiveJitOptions options;
    Lineage *lineage;
    size_t survivors; /* of the last sweep */
    size_t held_homes;
    size_t held_dumps;
    bool has_advised[RUNTIME_UNKNOWN];

    /* Of the profile being recorded. */
    ClockPair start;
    GPtrArray *sampled;   /* the runs that have placeholders */
    IdTable placeholders; /* (address, slice) to an index in its run's questions */
    uint32_t slice_count;
};

/* A ProcessRun's state. */
typedef struct {
    LiveJit *jit;
    JitHome *home;
    bool is_held;
    bool holds_dump;
    bool has_warned;
    bool is_given_up; /* its reader ran out of time or memory, and would hold up every window */
    bool was_just_sampled;
    GArray *marks; /* of its map's size */
    uint32_t slice;
    uint64_t slice_end;
    GArray *questions;
    GArray *locations; /* the placeholder of each question */
} JitProcess;

LiveJit *live_jit_new(const LiveJitOptions *options)
{
    LiveJit *jit = g_new0(LiveJit, 1);
    jit->options = *options;
    jit->lineage = lineage_new(false);
    jit->start = clock_pair_now();
    jit->sampled = g_ptr_array_new_with_free_func((GDestroyNotify)process_run_unref);
    return jit;
}

void live_jit_free(LiveJit *jit)
{
    g_ptr_array_unref(jit->sampled);
    lineage_free(jit->lineage);
    id_table_clear(&jit->placeholders);
    g_free(jit);
}

static bool is_our_doing(const LiveJit *jit, const JitHome *home)
{
    return jit->options.switches &&
           jit_switches_caused_files(jit->options.switches, runtime_of_program(home->program),
                                     home->command);
}

static void note_map(LiveJit *jit, JitProcess *process)
{
    if (!is_our_doing(jit, process->home))
        return;
    AUTO_FD int fd = jit_home_open(process->home, JIT_PERF_MAP, NULL);
    g_autofree char *path = jit_home_path(process->home, JIT_PERF_MAP);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0)
        jit_switches_note_file(jit->options.switches, process->home->pid, path, status.st_ino);
}

static void free_watched(void *item)
{
    JitProcess *process = item;
    note_map(process->jit, process);
    process->jit->held_homes -= process->is_held;
    process->jit->held_dumps -= process->holds_dump;
    jit_home_free(process->home);
    g_array_unref(process->marks);
    g_array_unref(process->questions);
    g_array_unref(process->locations);
    g_free(process);
}

static JitProcess *watched_of(LiveJit *jit, ProcessRun *run);

/* A run's records can be read after it has ended, or has gone on to another program. */
static JitHome *find_home(LiveJit *jit, ProcessRun *run)
{
    JitHome *home = jit_home_of_running((pid_t)run->pid);
    if (!home)
        home = jit_home_of_ended((pid_t)run->pid, run->since,
                                 run->parent ? watched_of(jit, run->parent)->home : NULL);
    if (!home->program)
        home->program = g_strdup(run->program);
    JitSwitches *switches = jit->options.switches;
    if (!home->command && !home->pypy_setting && switches)
        home->pypy_setting =
            g_strdup(g_environ_getenv((char **)jit_switches_environment(switches), PYPY_VARIABLE));
    return home;
}

static void hold_files(LiveJit *jit, JitProcess *process)
{
    if (!process->is_held && process->home->root && jit->held_homes < MAX_HELD_HOMES) {
        process->is_held = true;
        jit->held_homes++;
    }
    if (process->is_held)
        jit_home_hold_files(process->home);
}

/* A worker that was forked before the recording began runs its parent's code too. */
static void adopt_unseen_parent(LiveJit *jit, ProcessRun *run, const JitHome *home)
{
    if (run->since || !home->forked_from || !home->program)
        return;
    g_autoptr(JitHome) parent = jit_home_of_running(home->forked_from);
    if (parent && g_strcmp0(parent->program, home->program) == 0) {
        run->since = home->started;
        process_run_set_parent(run, lineage_run_at(jit->lineage, parent->pid, 0, NULL));
    }
}

static JitProcess *watched_of(LiveJit *jit, ProcessRun *run)
{
    if (run->state)
        return run->state;
    JitProcess *process = g_new0(JitProcess, 1);
    process->jit = jit;
    process->home = find_home(jit, run);
    process->marks = g_array_new(FALSE, FALSE, sizeof(SizeMark));
    process->questions = g_array_new(FALSE, FALSE, sizeof(JitQuestion));
    process->locations = g_array_new(FALSE, FALSE, sizeof(LocationId));
    run->state = process;
    run->free_state = free_watched;
    hold_files(jit, process);
    adopt_unseen_parent(jit, run, process->home);
    if (run->parent)
        watched_of(jit, run->parent);
    return process;
}

static void note_dump(LiveJit *jit, ProcessRun *run, uint64_t inode)
{
    JitProcess *process = watched_of(jit, run);
    JitHome *home = process->home;
    g_free(home->dump_path);
    home->dump_path = g_strdup(run->dump_path);
    if (!home->command)
        is_jitdump_path(home->dump_path, &home->own_pid);
    hold_files(jit, process);
    if (runtime_of_program(home->program) != RUNTIME_NODE || !is_our_doing(jit, home))
        return;
    /* preload/node_files.cjs unlinks it, unless node ends first. */
    jit_switches_note_file(jit->options.switches, home->pid, home->dump_path, inode);
    if (!process->holds_dump && jit->held_dumps < MAX_HELD_DUMPS) {
        jit_home_hold_open_dump(home);
        process->holds_dump = home->held[JIT_DUMP] >= 0;
        jit->held_dumps += process->holds_dump;
    }
}

void live_jit_observe(LiveJit *jit, const Change *change)
{
    ProcessRun *run = lineage_apply(jit->lineage, change);
    if (run)
        note_dump(jit, run, change->inode);
    bool is_new_run =
        change->kind == CHANGE_EXEC || (change->kind == CHANGE_FORK && change->pid == change->tid);
    if (!is_new_run || !jit->options.switches)
        return;
    /* Its map is ours to remove, even if it is never sampled. */
    run = lineage_run_at(jit->lineage, change->pid, change->time, NULL);
    if (jit_switches_caused_files(jit->options.switches, runtime_of_program(run->program), NULL))
        watched_of(jit, run);
}

LocationId live_jit_locate(void *data, Profile *profile, uint32_t pid, uint64_t time,
                           uint64_t address)
{
    LiveJit *jit = data;
    ProcessRun *run = lineage_run_at(jit->lineage, pid, time, NULL);
    JitProcess *process = watched_of(jit, run);
    if (process->questions->len == 0)
        g_ptr_array_add(jit->sampled, process_run_ref(run));
    if (process->questions->len == 0 || time > process->slice_end) {
        size_t doublings = jit->placeholders.count / PLACEHOLDERS_PER_DOUBLING;
        process->slice = jit->slice_count++;
        process->slice_end = time + (FIRST_SLICE_NS << MIN(doublings, MAX_DOUBLINGS));
    }
    process->was_just_sampled = true;
    uint32_t index =
        id_table_intern(&jit->placeholders, address, process->slice, process->questions->len);
    if (index == process->questions->len) {
        Module waiting = {MODULE_ANONYMOUS, "[anon]", .root = "not yet named"};
        LocationId placeholder = profile_add_location(
            profile, profile_add_module(profile, &waiting), jit->placeholders.count);
        g_array_append_val(process->locations, placeholder);
        g_array_set_size(process->questions, index + 1);
    }
    /* The last time is kept: by then the code is sure to have been loaded. */
    g_array_index(process->questions, JitQuestion, index) = (JitQuestion){address, time};
    return g_array_index(process->locations, LocationId, index);
}

/* A map has no times, but what is appended after now cannot have run before. */
static void mark_map_size(JitProcess *process)
{
    SizeMark mark = {clock_ns(CLOCK_MONOTONIC)};
    AUTO_FD int fd = jit_home_open(process->home, JIT_PERF_MAP, NULL);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    mark.size = status.st_size;
    GArray *marks = process->marks;
    while (marks->len > 0 && g_array_index(marks, SizeMark, marks->len - 1).size >= mark.size)
        g_array_set_size(marks, marks->len - 1);
    g_array_append_val(marks, mark);
}

void live_jit_tidy(LiveJit *jit)
{
    for (size_t i = 0; i < jit->sampled->len; i++) {
        JitProcess *process = ((ProcessRun *)jit->sampled->pdata[i])->state;
        if (process->was_just_sampled)
            mark_map_size(process);
        process->was_just_sampled = false;
    }
    if (lineage_count(jit->lineage) < 2 * jit->survivors + FEWEST_PROCESSES_TO_SWEEP)
        return;
    lineage_forget_ended(jit->lineage);
    jit->survivors = lineage_count(jit->lineage);
}

static void warn_once(const LiveJit *jit, JitProcess *process, const char *cause)
{
    const JitHome *home = process->home;
    if (!process->has_warned)
        monitor_warn(jit->options.monitor, "JIT code of %s (process %d) is left unnamed: %s",
                     home->program ? home->program : "a program", home->pid, cause);
    process->has_warned = true;
}

static void advise(LiveJit *jit, JitProcess *process)
{
    Runtime runtime = runtime_of_program(process->home->program);
    if (runtime == RUNTIME_UNKNOWN || jit->has_advised[runtime] || process->has_warned)
        return;
    jit->has_advised[runtime] = true;
    if (runtime == RUNTIME_PYPY && process->home->pypy_setting)
        warn_once(jit, process,
                  "its " PYPY_VARIABLE " leads to no file with addresses; have it list "
                  "the categories " PYPY_CATEGORIES " and a file name with %d");
    else
        warn_once(jit, process, runtime_advice(runtime));
}

void live_jit_advise_on_stacks(LiveJit *jit, pid_t pid)
{
    g_autoptr(JitHome) home = jit_home_of_running(pid);
    if (!home || runtime_of_program(home->program) != RUNTIME_CPYTHON || home->dump_path)
        return;
    AUTO_FD int map = jit_home_open(home, JIT_PERF_MAP, NULL);
    if (map < 0)
        monitor_note(jit->options.monitor,
                     "To see the Python functions of process %d in its stacks, %s.", pid,
                     runtime_advice(RUNTIME_CPYTHON));
}

static void close_file(void *item)
{
    close_fd(&((JitFile *)item)->fd);
}

static void open_files(LiveJit *jit, ProcessRun *run, uint64_t until, GArray *files)
{
    if (run->parent)
        open_files(jit, run->parent, run->since, files);
    JitProcess *process = watched_of(jit, run);
    for (JitFormat format = 0; format < JIT_FORMAT_COUNT; format++) {
        g_autoptr(GError) error = NULL;
        JitFile file = {format, jit_home_open(process->home, format, &error), until,
                        (const SizeMark *)process->marks->data,
                        format == JIT_PERF_MAP ? process->marks->len : 0};
        if (file.fd >= 0)
            g_array_append_val(files, file);
        else if (!error_is(error, ERROR_NOT_FOUND))
            warn_once(jit, process, error->message);
    }
}

/* Sets the replacement of each of the run's placeholders. */
static void name_run(LiveJit *jit, ProcessRun *run, const ClockPair *now, Profile *profile,
                     LocationId *replacements)
{
    JitProcess *process = run->state;
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(JitFile));
    g_array_set_clear_func(files, close_file);
    if (!process->is_given_up)
        open_files(jit, run, 0, files);
    const JitQuestion *questions = (const JitQuestion *)process->questions->data;
    size_t count = process->questions->len;
    JitLookup lookup = {(const JitFile *)files->data,
                        files->len,
                        jit->start,
                        *now,
                        questions,
                        count,
                        files->len > 0 && jit->options.is_sandboxed};
    g_autofree LocationId *named = g_new(LocationId, count);
    g_autoptr(GError) error = NULL;
    if (!jit_look_up(&lookup, profile, named, &error)) {
        process->is_given_up = error_is(error, ERROR_FAILED);
        g_prefix_error(&error, "a file that it wrote: ");
        warn_once(jit, process, error->message);
    }
    if (files->len == 0)
        advise(jit, process);
    ModuleId anonymous = profile_add_module(profile, &(Module){MODULE_ANONYMOUS, "[anon]"});
    for (size_t i = 0; i < count; i++)
        replacements[g_array_index(process->locations, LocationId, i)] =
            named[i] != ID_NONE ? named[i]
                                : profile_add_location(profile, anonymous, questions[i].address);
}

static void end_window(JitProcess *process)
{
    g_array_unref(process->questions);
    g_array_unref(process->locations);
    process->questions = g_array_new(FALSE, FALSE, sizeof(JitQuestion));
    process->locations = g_array_new(FALSE, FALSE, sizeof(LocationId));
    /* Later samples come after all that the map holds so far. */
    if (process->marks->len > 1)
        g_array_remove_range(process->marks, 0, process->marks->len - 1);
}

Profile *live_jit_name(LiveJit *jit, Profile *profile)
{
    ClockPair now = clock_pair_now();
    size_t count = profile->locations->len;
    if (jit->sampled->len > 0) {
        g_autofree LocationId *replacements = g_new(LocationId, count);
        for (LocationId id = 0; id < count; id++)
            replacements[id] = id;
        for (size_t i = 0; i < jit->sampled->len; i++)
            name_run(jit, jit->sampled->pdata[i], &now, profile, replacements);
        g_autoptr(Profile) unnamed = profile;
        profile = profile_new();
        profile_merge(profile, unnamed, &(MergeOptions){.replacements = replacements});
    }
    for (size_t i = 0; i < jit->sampled->len; i++)
        end_window(((ProcessRun *)jit->sampled->pdata[i])->state);
    g_ptr_array_set_size(jit->sampled, 0);
    id_table_clear(&jit->placeholders);
    lineage_forget_ended(jit->lineage);
    jit->slice_count = 0;
    jit->start = now;
    return profile;
}
