#include "record/branches/snapshots.h"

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

struct Snapshots {
    EventSet *event_set;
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

Snapshots *snapshots_new(EventSet *event_set, unsigned samples_per_second, GError **error)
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
    if (!event_set_add_sampler(event_set, &changes, false, error) ||
        !event_set_add_sampler(event_set, &timer, true, error))
        return NULL;

    Snapshots *snapshots = g_new0(Snapshots, 1);
    snapshots->event_set = event_set;
    snapshots->rings = event_set_rings(event_set);
    snapshots->layout = event_layout_of(&timer);
    int64_t by_calls = LONGEST_WAY_OUT_CALLS * fastest_system_call_ns();
    snapshots->longest_way_out_ns = MAX(LONGEST_WAY_OUT_NS, by_calls);
    snapshots->cpus = g_new0(CpuState, snapshots->rings->len);
    g_mutex_init(&snapshots->lock);
    return snapshots;
}

void snapshots_free(Snapshots *snapshots)
{
    g_mutex_clear(&snapshots->lock);
    g_free(snapshots->cpus);
    g_free(snapshots);
}

/* Sleeping for the lock would give the CPU back to the thread that is to hold still. */
static void lock(Snapshots *snapshots)
{
    for (int spin = 0; spin < LOCK_SPINS; spin++) {
        if (g_mutex_trylock(&snapshots->lock))
            return;
    }
    g_mutex_lock(&snapshots->lock);
}

static void note_sample(Snapshots *snapshots, CpuState *cpu, const PerfRecord *record)
{
    static const uint8_t FIRST_REGISTERS[] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP};
    PerfSample sample;
    if (!sample_decode(record, &snapshots->layout, &sample))
        return;
    Snapshot *snapshot = &cpu->newest;
    *snapshot = (Snapshot){.pid = (pid_t)sample.pid,
                           .tid = (pid_t)sample.tid,
                           .time = sample.time,
                           .is_64_bit = sample.register_abi == PERF_SAMPLE_REGS_ABI_64,
                           .stack_size = MIN(sample.stack.size, STACK_CHECK_BYTES),
                           .blind_spells = snapshots->blind_spells};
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

static void note_switch(Snapshots *snapshots, CpuState *cpu, const PerfRecord *record)
{
    struct {
        uint32_t pid, tid;
        uint64_t time;
    } own; /* the record's end, which is about the thread that comes or goes */
    if (record->body.size < sizeof own)
        return;
    memcpy(&own, record->body.data + record->body.size - sizeof own, sizeof own);
    uint64_t *last_ran = &snapshots->last_ran[own.tid % TASK_SLOTS];
    if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        *last_ran = MAX(*last_ran, own.time);
    else if (cpu->newest.tid == (pid_t)own.tid && !cpu->newest.left_cpu_at)
        cpu->newest.left_cpu_at = own.time;
}

static void note_change(Snapshots *snapshots, const PerfRecord *record)
{
    Change change;
    if (!change_decode(record, &snapshots->layout, &change) || change.kind == CHANGE_NAME)
        return;
    Generation *generation = &snapshots->generations[change.pid % TASK_SLOTS];
    bool is_new_thread = change.kind == CHANGE_FORK && change.pid != change.tid;
    if (change.kind == CHANGE_MAP && change.is_data && !change.inode)
        return;
    generation->files = ++snapshots->last_generation;
    if (!is_new_thread && !change.is_data)
        generation->code = snapshots->last_generation;
}

static void note_loss(Snapshots *snapshots)
{
    snapshots->all_changed = ++snapshots->last_generation;
    snapshots->blind_spells++;
}

static void read_ring(Snapshots *snapshots, Ring *ring, CpuState *cpu)
{
    ring_refresh(ring);
    /* The kernel tells of a loss only with the next record that fits. */
    bool may_have_lost = ring->head - ring->position > ring->size - NEARLY_FULL_BYTES;
    for (PerfRecord record; ring_peek(ring, &record); ring_advance(ring, &record)) {
        cpu->traffic.other_records += record.type != PERF_RECORD_SAMPLE;
        if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE)
            note_switch(snapshots, cpu, &record);
        else if (record.type == PERF_RECORD_SAMPLE)
            note_sample(snapshots, cpu, &record);
        else if (record.type == PERF_RECORD_LOST)
            note_loss(snapshots);
        else if (record_is_change(&record))
            note_change(snapshots, &record);
    }
    if (may_have_lost)
        note_loss(snapshots);
}

static void read_all_rings(Snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->rings->len; i++)
        read_ring(snapshots, snapshots->rings->pdata[i], &snapshots->cpus[i]);
}

static Generation generation_of(const Snapshots *snapshots, pid_t pid)
{
    Generation own = snapshots->generations[(uint32_t)pid % TASK_SLOTS];
    return (Generation){MAX(own.code, snapshots->all_changed),
                        MAX(own.files, snapshots->all_changed)};
}

bool snapshots_take(Snapshots *snapshots, size_t ring, Snapshot *snapshot, RingTraffic *traffic)
{
    lock(snapshots);
    read_all_rings(snapshots);
    CpuState *cpu = &snapshots->cpus[ring];
    bool has_sample = cpu->has_sample;
    *snapshot = cpu->newest;
    snapshot->generation = generation_of(snapshots, snapshot->pid);
    *traffic = cpu->traffic;
    *cpu = (CpuState){0};
    g_mutex_unlock(&snapshots->lock);
    return has_sample;
}

static BurstFate judge(const Snapshots *snapshots, const Snapshot *snapshot)
{
    if (snapshots->is_paused || snapshots->blind_spells != snapshot->blind_spells)
        return DROPPED_UNWATCHED;
    if (!snapshot->left_cpu_at ||
        snapshot->left_cpu_at - snapshot->time > snapshots->longest_way_out_ns)
        return DROPPED_LATE;
    if (snapshots->last_ran[(uint32_t)snapshot->tid % TASK_SLOTS] > snapshot->time)
        return DROPPED_RAN_AGAIN;
    bool same_code = generation_of(snapshots, snapshot->pid).code == snapshot->generation.code;
    return same_code ? BURST_KEPT : DROPPED_CODE_CHANGED;
}

BurstFate snapshots_check(Snapshots *snapshots, const Snapshot *snapshot, bool read_rings)
{
    lock(snapshots);
    if (read_rings)
        read_all_rings(snapshots);
    BurstFate fate = judge(snapshots, snapshot);
    g_mutex_unlock(&snapshots->lock);
    return fate;
}

static void mark_paused(Snapshots *snapshots, bool paused)
{
    lock(snapshots);
    read_all_rings(snapshots);
    snapshots->is_paused = paused;
    snapshots->blind_spells++;
    g_mutex_unlock(&snapshots->lock);
}

void snapshots_pause(Snapshots *snapshots, bool paused)
{
    if (paused)
        mark_paused(snapshots, true);
    event_set_pause(snapshots->event_set, paused);
    if (!paused)
        mark_paused(snapshots, false);
}
