#include "events/jit_replay.h"

#include "base/cleanup.h"
#include "events/lineage.h"
#include "symbols/files/rooted_file.h"
#include "symbols/jit/description.h"
#include "symbols/jit/home.h"
#include "symbols/jit/runtime.h"

enum {
    ANSWER_CACHE_BITS = 12,
    /* The code of further processes is named all the same, but without bytes and lines. */
    MAX_OPEN_DUMPS = 512,
};

/* What has been read of one run's files, and its ancestors'. */
typedef struct {
    JitCode *code;
    IdTable placed_index; /* by a piece's order */
    GArray *placed;
} RunCode;

typedef struct {
    uint64_t address;
    uint64_t first_time, last_time;
    uint32_t pid_plus_one;
    LocationId location;
} CachedAnswer;

struct JitReplay {
    JitReplayOptions options;
    Lineage *lineage;
    GArray *dumps; /* open descriptors */
    bool has_warned_of_guess;
    bool has_advised[RUNTIME_UNKNOWN];
    CachedAnswer answers[1 << ANSWER_CACHE_BITS];
};

JitReplay *jit_replay_new(const JitReplayOptions *options)
{
    JitReplay *replay = g_new0(JitReplay, 1);
    replay->options = *options;
    replay->lineage = lineage_new(true);
    replay->dumps = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(replay->dumps, (GDestroyNotify)close_fd);
    return replay;
}

void jit_replay_free(JitReplay *replay)
{
    lineage_free(replay->lineage);
    g_array_unref(replay->dumps);
    g_free(replay);
}

void jit_replay_apply(JitReplay *replay, const Change *change)
{
    lineage_apply(replay->lineage, change);
}

static void free_run_code(void *item)
{
    RunCode *known = item;
    jit_code_free(known->code);
    id_table_clear(&known->placed_index);
    g_array_unref(known->placed);
    g_free(known);
}

/* `root` is that of the process, if it still runs in a container. */
static int open_recorded(const JitReplay *replay, const char *root, const char *path)
{
    const JitReplayOptions *options = &replay->options;
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *folder = options->recording ? g_path_get_dirname(options->recording) : NULL;
    g_autofree char *beside = folder ? g_build_filename(folder, name, NULL) : NULL;
    int fd = options->symfs ? rooted_file_open(options->symfs, path, NULL) : -1;
    if (fd < 0 && beside)
        fd = rooted_file_open_no_follow(NULL, beside, NULL);
    if (options->is_of_another_host)
        return fd;
    if (fd < 0 && root)
        fd = rooted_file_open_no_follow(root, path, NULL);
    return fd < 0 ? rooted_file_open_no_follow(NULL, path, NULL) : fd;
}

/* Returns the descriptor, or -1 if there is no such file. */
static int read_file(JitReplay *replay, JitCode *code, JitFile file, const char *root,
                     const char *path)
{
    file.fd = open_recorded(replay, root, path);
    g_autoptr(GError) error = NULL;
    if (file.fd >= 0 && !jit_code_read(code, &file, &error))
        monitor_warn(replay->options.monitor, "%s: %s", path, error->message);
    return file.fd;
}

static void read_map(JitReplay *replay, JitCode *code, const ProcessRun *run, const JitHome *home)
{
    /* In a pid namespace the map is named by the pid inside. A dump's name still tells that. */
    pid_t own_pid = home ? home->own_pid : (pid_t)run->pid;
    if (run->dump_path)
        is_jitdump_path(run->dump_path, &own_pid);
    pid_t pids[] = {own_pid, (pid_t)run->pid};
    for (size_t i = 0; i < G_N_ELEMENTS(pids); i++) {
        g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", pids[i]);
        AUTO_FD int fd =
            read_file(replay, code, (JitFile){JIT_PERF_MAP}, home ? home->root : NULL, path);
        if (fd >= 0 || own_pid == (pid_t)run->pid)
            return;
    }
}

static void read_files(JitReplay *replay, JitCode *code, const ProcessRun *run, uint64_t until)
{
    if (run->parent)
        read_files(replay, code, run->parent, replay->options.has_monotonic_times ? run->since : 0);
    g_autoptr(JitHome) home = jit_home_of_running((pid_t)run->pid);
    read_map(replay, code, run, home);
    int dump = run->dump_path ? read_file(replay, code, (JitFile){JIT_DUMP, .until = until},
                                          home ? home->root : NULL, run->dump_path)
                              : -1;
    if (dump >= 0)
        g_array_append_val(replay->dumps, dump);
}

static void advise(JitReplay *replay, const ProcessRun *run)
{
    Runtime runtime = runtime_of_program(run->program);
    if (runtime == RUNTIME_UNKNOWN || replay->has_advised[runtime])
        return;
    replay->has_advised[runtime] = true;
    monitor_warn(replay->options.monitor,
                 "the JIT code of %s is left unnamed, since there is no /tmp/perf-%u.map; %s",
                 run->program, run->pid, runtime_advice(runtime));
}

static RunCode *code_of(JitReplay *replay, ProcessRun *run)
{
    if (run->state)
        return run->state;
    RunCode *known = g_new0(RunCode, 1);
    known->code = jit_code_new(NULL, NULL);
    known->placed = g_array_new(FALSE, FALSE, sizeof(PlacedPiece));
    size_t open_before = replay->dumps->len;
    read_files(replay, known->code, run, 0);
    if (replay->dumps->len > MAX_OPEN_DUMPS) {
        jit_code_forget_files(known->code);
        g_array_set_size(replay->dumps, open_before);
    }
    if (jit_code_count(known->code) == 0)
        advise(replay, run);
    run->free_state = free_run_code;
    return run->state = known;
}

static LocationId locate_in_piece(RunCode *known, const JitPiece *piece, Profile *profile,
                                  uint64_t address)
{
    uint32_t index = id_table_intern(&known->placed_index, piece->order, 0, known->placed->len);
    if (index == known->placed->len) {
        g_autoptr(JitDescription) description = jit_code_describe(known->code, piece);
        PlacedPiece placed = jit_description_place(description, profile);
        g_array_append_val(known->placed, placed);
    }
    return placed_piece_locate(&g_array_index(known->placed, PlacedPiece, index), profile, address);
}

static void warn_of_guess(JitReplay *replay, uint32_t pid)
{
    if (!replay->has_warned_of_guess)
        monitor_warn(replay->options.monitor,
                     "process %u had different JIT code at the same address, and no times tell "
                     "which was sampled, so the newest is named; use `perfsmith record`, or "
                     "`perf record -k mono` with a jitdump file",
                     pid);
    replay->has_warned_of_guess = true;
}

G_GNUC_NO_INLINE
static CachedAnswer look_up(JitReplay *replay, Profile *profile, uint32_t pid, uint64_t time,
                            uint64_t address)
{
    CachedAnswer answer = {address, .pid_plus_one = pid + 1, .location = ID_NONE};
    ProcessRun *run = lineage_run_at(replay->lineage, pid, time, &answer.last_time);
    answer.first_time = run->since;
    RunCode *known = code_of(replay, run);
    bool has_time = replay->options.has_monotonic_times;
    JitMatch match = jit_code_find(known->code, address, has_time ? time : JIT_TIME_UNKNOWN);
    if (has_time) {
        answer.first_time = MAX(answer.first_time, match.first_time);
        answer.last_time = MIN(answer.last_time, match.last_time);
    }
    if (match.is_guess)
        warn_of_guess(replay, pid);
    if (match.piece)
        answer.location = locate_in_piece(known, match.piece, profile, address);
    return answer;
}

LocationId jit_replay_locate(void *data, Profile *profile, uint32_t pid, uint64_t time,
                             uint64_t address)
{
    JitReplay *replay = data;
    if (pid == KERNEL_PID)
        return ID_NONE;
    CachedAnswer *answer = &replay->answers[hash_mix(address, pid) >> (64 - ANSWER_CACHE_BITS)];
    if (answer->address != address || answer->pid_plus_one != pid + 1 ||
        time < answer->first_time || time > answer->last_time)
        *answer = look_up(replay, profile, pid, time, address);
    return answer->location;
}
