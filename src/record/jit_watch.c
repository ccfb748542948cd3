#include "record/jit_watch.h"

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
    FEWEST_PROCESSES_TO_SWEEP = 256,
};

struct JitWatch {
    JitWatchOptions options;
    Lineage *lineage;
    size_t survivors; /* of the last sweep */
    size_t held_homes;
    bool has_advised[RUNTIME_UNKNOWN];

    /* Of the profile being recorded. */
    ClockPair start;
    GPtrArray *sampled;   /* the runs that have placeholders */
    IdTable placeholders; /* (address, slice) to an index in its run's questions */
    uint32_t slice_count;
};

/* A ProcessRun's state. */
typedef struct {
    JitWatch *watch;
    JitHome *home;
    bool is_held;
    bool has_warned;
    bool is_given_up; /* its reader ran out of time or memory, and would hold up every window */
    bool was_just_sampled;
    GArray *marks; /* of its map's size */
    uint32_t slice;
    uint64_t slice_end;
    GArray *questions;
    GArray *locations; /* the placeholder of each question */
} Watched;

JitWatch *jit_watch_new(const JitWatchOptions *options)
{
    JitWatch *watch = g_new0(JitWatch, 1);
    watch->options = *options;
    watch->lineage = lineage_new(false);
    watch->start = clock_pair_now();
    watch->sampled = g_ptr_array_new_with_free_func((GDestroyNotify)process_run_unref);
    return watch;
}

void jit_watch_free(JitWatch *watch)
{
    g_ptr_array_unref(watch->sampled);
    lineage_free(watch->lineage);
    id_table_clear(&watch->placeholders);
    g_free(watch);
}

static bool is_our_doing(const JitWatch *watch, const JitHome *home)
{
    return watch->options.switches &&
           jit_switches_caused_files(watch->options.switches, runtime_of_program(home->program),
                                     home->command);
}

static void note_map(JitWatch *watch, Watched *watched)
{
    if (!is_our_doing(watch, watched->home))
        return;
    AUTO_FD int fd = jit_home_open(watched->home, JIT_PERF_MAP, NULL);
    g_autofree char *path = jit_home_path(watched->home, JIT_PERF_MAP);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0)
        jit_switches_note_file(watch->options.switches, watched->home->pid, path, status.st_ino);
}

static void free_watched(void *item)
{
    Watched *watched = item;
    note_map(watched->watch, watched);
    watched->watch->held_homes -= watched->is_held;
    jit_home_free(watched->home);
    g_array_unref(watched->marks);
    g_array_unref(watched->questions);
    g_array_unref(watched->locations);
    g_free(watched);
}

static Watched *watched_of(JitWatch *watch, ProcessRun *run);

/* A run's records can be read after it has ended, or has gone on to another program. */
static JitHome *find_home(JitWatch *watch, ProcessRun *run)
{
    JitHome *home = jit_home_of_running((pid_t)run->pid);
    if (!home)
        home = jit_home_of_ended((pid_t)run->pid, run->since,
                                 run->parent ? watched_of(watch, run->parent)->home : NULL);
    if (!home->program)
        home->program = g_strdup(run->program);
    JitSwitches *switches = watch->options.switches;
    if (!home->command && !home->pypy_setting && switches)
        home->pypy_setting =
            g_strdup(g_environ_getenv((char **)jit_switches_environment(switches), PYPY_VARIABLE));
    return home;
}

static void hold_files(JitWatch *watch, Watched *watched)
{
    if (!watched->is_held && watched->home->root && watch->held_homes < MAX_HELD_HOMES) {
        watched->is_held = true;
        watch->held_homes++;
    }
    if (watched->is_held)
        jit_home_hold_files(watched->home);
}

/* A worker that was forked before the recording began runs its parent's code too. */
static void adopt_unseen_parent(JitWatch *watch, ProcessRun *run, const JitHome *home)
{
    if (run->since || !home->forked_from || !home->program)
        return;
    g_autoptr(JitHome) parent = jit_home_of_running(home->forked_from);
    if (parent && g_strcmp0(parent->program, home->program) == 0) {
        run->since = home->started;
        process_run_set_parent(run, lineage_run_at(watch->lineage, parent->pid, 0, NULL));
    }
}

static Watched *watched_of(JitWatch *watch, ProcessRun *run)
{
    if (run->state)
        return run->state;
    Watched *watched = g_new0(Watched, 1);
    watched->watch = watch;
    watched->home = find_home(watch, run);
    watched->marks = g_array_new(FALSE, FALSE, sizeof(SizeMark));
    watched->questions = g_array_new(FALSE, FALSE, sizeof(JitQuestion));
    watched->locations = g_array_new(FALSE, FALSE, sizeof(LocationId));
    run->state = watched;
    run->free_state = free_watched;
    hold_files(watch, watched);
    adopt_unseen_parent(watch, run, watched->home);
    if (run->parent)
        watched_of(watch, run->parent);
    return watched;
}

static void note_dump(JitWatch *watch, ProcessRun *run, uint64_t inode)
{
    Watched *watched = watched_of(watch, run);
    JitHome *home = watched->home;
    g_free(home->dump_path);
    home->dump_path = g_strdup(run->dump_path);
    if (!home->command)
        is_jitdump_path(home->dump_path, &home->own_pid);
    hold_files(watch, watched);
    if (runtime_of_program(home->program) == RUNTIME_NODE && is_our_doing(watch, home))
        jit_switches_note_file(watch->options.switches, home->pid, home->dump_path, inode);
}

void jit_watch_observe(JitWatch *watch, const Change *change)
{
    ProcessRun *run = lineage_apply(watch->lineage, change);
    if (run)
        note_dump(watch, run, change->inode);
    bool is_new_run =
        change->kind == CHANGE_EXEC || (change->kind == CHANGE_FORK && change->pid == change->tid);
    if (!is_new_run || !watch->options.switches)
        return;
    /* Its map is ours to remove, even if it is never sampled. */
    run = lineage_run_at(watch->lineage, change->pid, change->time, NULL);
    if (jit_switches_caused_files(watch->options.switches, runtime_of_program(run->program), NULL))
        watched_of(watch, run);
}

LocationId jit_watch_locate(void *data, Profile *profile, uint32_t pid, uint64_t time,
                            uint64_t address)
{
    JitWatch *watch = data;
    ProcessRun *run = lineage_run_at(watch->lineage, pid, time, NULL);
    Watched *watched = watched_of(watch, run);
    if (watched->questions->len == 0)
        g_ptr_array_add(watch->sampled, process_run_ref(run));
    if (watched->questions->len == 0 || time > watched->slice_end) {
        size_t doublings = watch->placeholders.count / PLACEHOLDERS_PER_DOUBLING;
        watched->slice = watch->slice_count++;
        watched->slice_end = time + (FIRST_SLICE_NS << MIN(doublings, MAX_DOUBLINGS));
    }
    watched->was_just_sampled = true;
    uint32_t index =
        id_table_intern(&watch->placeholders, address, watched->slice, watched->questions->len);
    if (index == watched->questions->len) {
        Module waiting = {MODULE_ANONYMOUS, "[anon]", .root = "not yet named"};
        LocationId placeholder = profile_add_location(
            profile, profile_add_module(profile, &waiting), watch->placeholders.count);
        g_array_append_val(watched->locations, placeholder);
        g_array_set_size(watched->questions, index + 1);
    }
    /* The last time is kept: by then the code is sure to have been loaded. */
    g_array_index(watched->questions, JitQuestion, index) = (JitQuestion){address, time};
    return g_array_index(watched->locations, LocationId, index);
}

/* A map has no times, but what is appended after now cannot have run before. */
static void mark_map_size(Watched *watched)
{
    SizeMark mark = {clock_ns(CLOCK_MONOTONIC)};
    AUTO_FD int fd = jit_home_open(watched->home, JIT_PERF_MAP, NULL);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    mark.size = status.st_size;
    GArray *marks = watched->marks;
    while (marks->len > 0 && g_array_index(marks, SizeMark, marks->len - 1).size >= mark.size)
        g_array_set_size(marks, marks->len - 1);
    g_array_append_val(marks, mark);
}

void jit_watch_tidy(JitWatch *watch)
{
    for (size_t i = 0; i < watch->sampled->len; i++) {
        Watched *watched = ((ProcessRun *)watch->sampled->pdata[i])->state;
        if (watched->was_just_sampled)
            mark_map_size(watched);
        watched->was_just_sampled = false;
    }
    if (lineage_count(watch->lineage) < 2 * watch->survivors + FEWEST_PROCESSES_TO_SWEEP)
        return;
    lineage_forget_ended(watch->lineage);
    watch->survivors = lineage_count(watch->lineage);
}

static void warn_once(const JitWatch *watch, Watched *watched, const char *cause)
{
    const JitHome *home = watched->home;
    if (!watched->has_warned)
        monitor_warn(watch->options.monitor, "JIT code of %s (process %d) is left unnamed: %s",
                     home->program ? home->program : "a program", home->pid, cause);
    watched->has_warned = true;
}

static void advise(JitWatch *watch, Watched *watched)
{
    Runtime runtime = runtime_of_program(watched->home->program);
    if (runtime == RUNTIME_UNKNOWN || watch->has_advised[runtime] || watched->has_warned)
        return;
    watch->has_advised[runtime] = true;
    if (runtime == RUNTIME_PYPY && watched->home->pypy_setting)
        warn_once(watch, watched,
                  "its " PYPY_VARIABLE " leads to no file with addresses; have it list "
                  "the categories " PYPY_CATEGORIES " and a file name with %d");
    else
        warn_once(watch, watched, runtime_advice(runtime));
}

void jit_watch_advise_on_stacks(JitWatch *watch, pid_t pid)
{
    g_autoptr(JitHome) home = jit_home_of_running(pid);
    if (!home || runtime_of_program(home->program) != RUNTIME_CPYTHON || home->dump_path)
        return;
    AUTO_FD int map = jit_home_open(home, JIT_PERF_MAP, NULL);
    if (map < 0)
        monitor_note(watch->options.monitor,
                     "To see the Python functions of process %d in its stacks, %s.", pid,
                     runtime_advice(RUNTIME_CPYTHON));
}

static void close_file(void *item)
{
    close_fd(&((JitFile *)item)->fd);
}

static void open_files(JitWatch *watch, ProcessRun *run, uint64_t until, GArray *files)
{
    if (run->parent)
        open_files(watch, run->parent, run->since, files);
    Watched *watched = watched_of(watch, run);
    for (JitFormat format = 0; format < JIT_FORMAT_COUNT; format++) {
        g_autoptr(GError) error = NULL;
        JitFile file = {format, jit_home_open(watched->home, format, &error), until,
                        (const SizeMark *)watched->marks->data,
                        format == JIT_PERF_MAP ? watched->marks->len : 0};
        if (file.fd >= 0)
            g_array_append_val(files, file);
        else if (!error_is(error, ERROR_NOT_FOUND))
            warn_once(watch, watched, error->message);
    }
}

/* Sets the replacement of each of the run's placeholders. */
static void name_run(JitWatch *watch, ProcessRun *run, const ClockPair *now, Profile *profile,
                     LocationId *replacements)
{
    Watched *watched = run->state;
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(JitFile));
    g_array_set_clear_func(files, close_file);
    if (!watched->is_given_up)
        open_files(watch, run, 0, files);
    const JitQuestion *questions = (const JitQuestion *)watched->questions->data;
    size_t count = watched->questions->len;
    JitLookup lookup = {(const JitFile *)files->data,
                        files->len,
                        watch->start,
                        *now,
                        questions,
                        count,
                        files->len > 0 ? watch->options.reader : NULL};
    g_autofree LocationId *named = g_new(LocationId, count);
    g_autoptr(GError) error = NULL;
    if (!jit_look_up(&lookup, profile, named, &error)) {
        watched->is_given_up = error_is(error, ERROR_FAILED);
        g_prefix_error(&error, "a file that it wrote: ");
        warn_once(watch, watched, error->message);
    }
    if (files->len == 0)
        advise(watch, watched);
    ModuleId anonymous = profile_add_module(profile, &(Module){MODULE_ANONYMOUS, "[anon]"});
    for (size_t i = 0; i < count; i++)
        replacements[g_array_index(watched->locations, LocationId, i)] =
            named[i] != ID_NONE ? named[i]
                                : profile_add_location(profile, anonymous, questions[i].address);
}

static void end_window(Watched *watched)
{
    g_array_unref(watched->questions);
    g_array_unref(watched->locations);
    watched->questions = g_array_new(FALSE, FALSE, sizeof(JitQuestion));
    watched->locations = g_array_new(FALSE, FALSE, sizeof(LocationId));
    /* Later samples come after all that the map holds so far. */
    if (watched->marks->len > 1)
        g_array_remove_range(watched->marks, 0, watched->marks->len - 1);
}

Profile *jit_watch_name(JitWatch *watch, Profile *profile)
{
    ClockPair now = clock_pair_now();
    size_t count = profile->locations->len;
    if (watch->sampled->len > 0) {
        g_autofree LocationId *replacements = g_new(LocationId, count);
        for (LocationId id = 0; id < count; id++)
            replacements[id] = id;
        for (size_t i = 0; i < watch->sampled->len; i++)
            name_run(watch, watch->sampled->pdata[i], &now, profile, replacements);
        g_autoptr(Profile) unnamed = profile;
        profile = profile_new();
        profile_merge(profile, unnamed, &(MergeOptions){.replacements = replacements});
    }
    for (size_t i = 0; i < watch->sampled->len; i++)
        end_window(((ProcessRun *)watch->sampled->pdata[i])->state);
    g_ptr_array_set_size(watch->sampled, 0);
    id_table_clear(&watch->placeholders);
    lineage_forget_ended(watch->lineage);
    watch->slice_count = 0;
    watch->start = now;
    return profile;
}
