#include "record/branches/watch.h"

#include "base/clock.h"
#include "record/perf_event.h"

#include <unistd.h>

/* Threads and processes that share a slot only cost each other a burst, or a new look. */
enum { TASK_SLOTS = 4096 };

/* The kernel numbers x86 registers AX BX CX DX SI DI BP SP IP FLAGS, six segments, R8 to R15. */
#define SAMPLED_REGISTERS UINT64_C(0xff03ff)

enum {
    /* A thread that left its CPU later than this after the sample has surely run on. */
    LONGEST_WAY_OUT_NS = 100 * 1000,
    /* The same on a slow or emulated machine, in the time of the simplest system call. */
    LONGEST_WAY_OUT_CALLS = 400,
    NEARLY_FULL_BYTES = 8192,
    LOCK_SPINS = 2000,
};

typedef struct {
    Snapshot newest;
    bool has_sample;
    RingTraffic traffic;
} CpuState;

struct Watch {
    Session *session;
    const GPtrArray *rings;
    EventLayout layout;
    uint64_t longest_way_out_ns;
    GMutex lock;
    CpuState *cpus;
    uint64_t last_generation;
    uint64_t all_changed;  /* the generation at the last loss of records */
    uint64_t blind_spells; /* counts the times when a context switch could go unseen */
    bool is_paused;
    uint64_t last_ran[TASK_SLOTS];
    Generation generations[TASK_SLOTS];
};

static int64_t fastest_system_call_ns(void)
{
    enum { TRIES = 8, CALLS = 8 };
    int64_t fastest = INT64_MAX;
    for (int try = 0; try < TRIES; try++) {
        int64_t start = clock_ns(CLOCK_MONOTONIC);
        for (int call = 0; call < CALLS; call++)
            getppid();
        int64_t each = (clock_ns(CLOCK_MONOTONIC) - start) / CALLS;
        fastest = MIN(fastest, each);
    }
    return fastest;
}

Watch *watch_new(Session *session, unsigned samples_per_second, GError **error)
{
    struct perf_event_attr changes = perf_event_software(PERF_COUNT_SW_DUMMY);
    changes.exclude_kernel = changes.exclude_hv = 1;
    changes.mmap = changes.mmap2 = changes.mmap_data = changes.task = 1;
    changes.comm = changes.comm_exec = 1;

    struct perf_event_attr timer = perf_event_software(PERF_COUNT_SW_CPU_CLOCK);
    timer.exclude_kernel = timer.exclude_hv = timer.exclude_idle = 1;
    timer.sample_period = NS_PER_SECOND / samples_per_second;
    timer.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    timer.sample_regs_user = SAMPLED_REGISTERS;
    timer.sample_stack_user = STACK_CHECK_BYTES;
    timer.wakeup_events = 1;
    timer.context_switch = 1;
    if (!session_add_event(session, &changes, error) ||
        !session_add_pausable_event(session, &timer, error))
        return NULL;

    Watch *watch = g_new0(Watch, 1);
    watch->session = session;
    watch->rings = session_rings(session);
    watch->layout = event_layout_of(&timer);
    int64_t by_calls = LONGEST_WAY_OUT_CALLS * fastest_system_call_ns();
    watch->longest_way_out_ns = MAX(LONGEST_WAY_OUT_NS, by_calls);
    watch->cpus = g_new0(CpuState, watch->rings->len);
    g_mutex_init(&watch->lock);
    return watch;
}

void watch_free(Watch *watch)
{
    g_mutex_clear(&watch->lock);
    g_free(watch->cpus);
    g_free(watch);
}

/* Sleeping for the lock would give the CPU back to the thread that is to hold still. */
static void lock(Watch *watch)
{
    for (int spin = 0; spin < LOCK_SPINS; spin++) {
        if (g_mutex_trylock(&watch->lock))
            return;
    }
    g_mutex_lock(&watch->lock);
}

static void note_sample(Watch *watch, CpuState *cpu, const PerfRecord *record)
{
    static const uint8_t FIRST_REGISTERS[] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP};
    PerfSample sample;
    if (!sample_decode(record, &watch->layout, &sample))
        return;
    Snapshot *snapshot = &cpu->newest;
    *snapshot = (Snapshot){.pid = (pid_t)sample.pid,
                           .tid = (pid_t)sample.tid,
                           .time = sample.time,
                           .is_64_bit = sample.register_abi == PERF_SAMPLE_REGS_ABI_64,
                           .stack_size = MIN(sample.stack.size, STACK_CHECK_BYTES),
                           .blind_spells = watch->blind_spells};
    for (size_t i = 0; i < G_N_ELEMENTS(FIRST_REGISTERS); i++)
        snapshot->start.general[FIRST_REGISTERS[i]] = cursor_u64(&sample.registers);
    snapshot->start.rip = cursor_u64(&sample.registers);
    snapshot->start.rflags = cursor_u64(&sample.registers);
    for (size_t i = R8; i < GENERAL_REGISTERS; i++)
        snapshot->start.general[i] = cursor_u64(&sample.registers);
    if (snapshot->stack_size)
        memcpy(snapshot->stack, sample.stack.data, snapshot->stack_size);
    cpu->has_sample = true;
    cpu->traffic.samples++;
}

static void note_switch(Watch *watch, CpuState *cpu, const PerfRecord *record)
{
    struct {
        uint32_t pid, tid;
        uint64_t time;
    } own; /* the record's end, which is about the thread that comes or goes */
    if (record->body.size < sizeof own)
        return;
    memcpy(&own, record->body.data + record->body.size - sizeof own, sizeof own);
    uint64_t *last_ran = &watch->last_ran[own.tid % TASK_SLOTS];
    if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        *last_ran = MAX(*last_ran, own.time);
    else if (cpu->newest.tid == (pid_t)own.tid && !cpu->newest.left_cpu_at)
        cpu->newest.left_cpu_at = own.time;
}

static void note_change(Watch *watch, const PerfRecord *record)
{
    Change change;
    if (!change_decode(record, &watch->layout, &change) || change.kind == CHANGE_NAME)
        return;
    Generation *generation = &watch->generations[change.pid % TASK_SLOTS];
    bool is_new_thread = change.kind == CHANGE_FORK && change.pid != change.tid;
    if (change.kind == CHANGE_MAP && change.is_data && !change.inode)
        return;
    generation->files = ++watch->last_generation;
    if (!is_new_thread && !change.is_data)
        generation->code = watch->last_generation;
}

static void note_loss(Watch *watch)
{
    watch->all_changed = ++watch->last_generation;
    watch->blind_spells++;
}

static void read_ring(Watch *watch, Ring *ring, CpuState *cpu)
{
    ring_refresh(ring);
    /* The kernel tells of a loss only with the next record that fits. */
    bool may_have_lost = ring->head - ring->position > ring->size - NEARLY_FULL_BYTES;
    for (PerfRecord record; ring_peek(ring, &record); ring_advance(ring, &record)) {
        cpu->traffic.other_records += record.type != PERF_RECORD_SAMPLE;
        if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE)
            note_switch(watch, cpu, &record);
        else if (record.type == PERF_RECORD_SAMPLE)
            note_sample(watch, cpu, &record);
        else if (record.type == PERF_RECORD_LOST)
            note_loss(watch);
        else if (record_is_change(&record))
            note_change(watch, &record);
    }
    if (may_have_lost)
        note_loss(watch);
}

static void read_all_rings(Watch *watch)
{
    for (size_t i = 0; i < watch->rings->len; i++)
        read_ring(watch, watch->rings->pdata[i], &watch->cpus[i]);
}

static Generation generation_of(const Watch *watch, pid_t pid)
{
    Generation own = watch->generations[(uint32_t)pid % TASK_SLOTS];
    return (Generation){MAX(own.code, watch->all_changed), MAX(own.files, watch->all_changed)};
}

bool watch_take(Watch *watch, size_t ring, Snapshot *snapshot, RingTraffic *traffic)
{
    lock(watch);
    read_all_rings(watch);
    CpuState *cpu = &watch->cpus[ring];
    bool has_sample = cpu->has_sample;
    *snapshot = cpu->newest;
    snapshot->generation = generation_of(watch, snapshot->pid);
    *traffic = cpu->traffic;
    *cpu = (CpuState){0};
    g_mutex_unlock(&watch->lock);
    return has_sample;
}

static BurstFate judge(const Watch *watch, const Snapshot *snapshot)
{
    if (watch->is_paused || watch->blind_spells != snapshot->blind_spells)
        return DROPPED_UNWATCHED;
    if (!snapshot->left_cpu_at ||
        snapshot->left_cpu_at - snapshot->time > watch->longest_way_out_ns)
        return DROPPED_LATE;
    if (watch->last_ran[(uint32_t)snapshot->tid % TASK_SLOTS] > snapshot->time)
        return DROPPED_RAN_AGAIN;
    bool same_code = generation_of(watch, snapshot->pid).code == snapshot->generation.code;
    return same_code ? BURST_KEPT : DROPPED_CODE_CHANGED;
}

BurstFate watch_check(Watch *watch, const Snapshot *snapshot, bool read_rings)
{
    lock(watch);
    if (read_rings)
        read_all_rings(watch);
    BurstFate fate = judge(watch, snapshot);
    g_mutex_unlock(&watch->lock);
    return fate;
}

static void mark_paused(Watch *watch, bool paused)
{
    lock(watch);
    read_all_rings(watch);
    watch->is_paused = paused;
    watch->blind_spells++;
    g_mutex_unlock(&watch->lock);
}

void watch_pause(Watch *watch, bool paused)
{
    if (paused)
        mark_paused(watch, true);
    session_pause(watch->session, paused);
    if (!paused)
        mark_paused(watch, false);
}
