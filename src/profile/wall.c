#include "profile/wall.h"

#include "profile/calls.h"

enum { IDLE_RATIO = 1000, USER_FRAMES_SEARCHED = 2 };

static const WallStateNames NAMES[] = {
    [WALL_RUNNING] = {"running", "Running", "[running]"},
    [WALL_READY] = {"ready", "Ready", "[ready]"},
    [WALL_LOCK] = {"lock", "Lock", "[blocked: lock]"},
    [WALL_SLEEP] = {"sleep", "Sleep", "[blocked: sleep]"},
    [WALL_DISK] = {"disk", "Disk", "[blocked: disk]"},
    [WALL_NETWORK] = {"network", "Network or pipe", "[blocked: network or pipe]"},
    [WALL_PAGE_FAULT] = {"page_fault", "Page fault", "[blocked: page fault]"},
    [WALL_OTHER] = {"other", "Other", "[blocked]"},
};

/*
 * Parts of the names of the kernel's functions, and of the C library's. The first cause that
 * matches wins, since a page fault waits for the disk, and the disk for a lock.
 */
static const struct {
    WallState state;
    const char *const *words;
} CAUSES[] = {
    {WALL_PAGE_FAULT, (const char *const[]){"handle_mm_fault", "page_fault", "do_mem_abort",
                                            "handle_userfault", NULL}},
    {WALL_DISK, (const char *const[]){"io_schedule", "folio_wait", "wait_on_page", "wait_on_buffer",
                                      "fsync", "fdatasync", "jbd2", "blk_", "submit_bio",
                                      "balance_dirty", "iomap_dio", "io_getevents", NULL}},
    {WALL_LOCK, (const char *const[]){"futex", "semtimedop", "flock", "locks_", "fcntl_setlk",
                                      "rwsem_down", "mutex_lock", "lll_lock", "pthread_cond",
                                      "pthread_rwlock", "sem_wait", NULL}},
    {WALL_SLEEP, (const char *const[]){"nanosleep", "sys_pause", "sigsuspend", "sigtimedwait",
                                       "timerfd_read", NULL}},
    {WALL_NETWORK, (const char *const[]){"pipe_", "sock", "sk_wait", "tcp_", "unix_", "inet_",
                                         "skb_", "poll", "select", "recv", "accept", NULL}},
};

const WallStateNames *wall_state_names(WallState state)
{
    return &NAMES[state];
}

static const Module *module_at(const Profile *profile, LocationId id)
{
    return profile_module(profile, profile_location(profile, id)->module);
}

static const char *function_at(const Profile *profile, LocationId id)
{
    size_t count;
    const Frame *frames = profile_frames(profile, id, &count);
    return count > 0 ? frames[count - 1].function : NULL;
}

WallState wall_state_of(const Profile *profile, const Sample *sample)
{
    size_t depth;
    const LocationId *stack = profile_stack(profile, sample->stack, &depth);
    const Module *module = depth > 0 ? module_at(profile, stack[0]) : NULL;
    if (!module || module->kind != MODULE_NAMED)
        return WALL_RUNNING;
    const char *name = function_at(profile, stack[0]) ?: "";
    if (g_str_equal(module->path, CALLS_SCHEDULER))
        return strstr(name, "pre-empted") ? WALL_READY : WALL_OTHER;
    if (!g_str_equal(module->path, WALL_MODULE))
        return WALL_RUNNING;
    WallState state = WALL_RUNNING;
    while (state < WALL_OTHER && !g_str_equal(name, NAMES[state].frame))
        state++;
    return state;
}

StackId wall_add_state(Profile *profile, StackId stack, WallState state)
{
    ModuleId module = profile_add_module(profile, &(Module){MODULE_NAMED, WALL_MODULE});
    size_t depth;
    const LocationId *callers = profile_stack(profile, stack, &depth);
    g_autofree LocationId *whole = g_new(LocationId, depth + 1);
    memcpy(whole + 1, callers, depth * sizeof *callers);
    whole[0] = state == WALL_OTHER
                   ? profile_add_location(profile, module, stack)
                   : profile_add_named_location(profile, module, &(Frame){NAMES[state].frame}, 1);
    return profile_add_stack(profile, whole, depth + 1);
}

static bool mentions(const Profile *profile, const LocationId *stack, size_t depth,
                     const char *const *words)
{
    for (size_t i = 0; i < depth; i++) {
        const char *function = function_at(profile, stack[i]);
        for (const char *const *word = words; function && *word; word++) {
            if (strstr(function, *word))
                return true;
        }
    }
    return false;
}

/* The kernel's frames tell it. Where those have no names, the innermost of the others must. */
static WallState cause_of(const Profile *profile, const LocationId *stack, size_t depth)
{
    size_t searched = 0;
    while (searched < depth && module_at(profile, stack[searched])->kind == MODULE_KERNEL)
        searched++;
    if (searched == 0 || !function_at(profile, stack[0]))
        searched = MIN(searched + USER_FRAMES_SEARCHED, depth);
    for (size_t i = 0; i < G_N_ELEMENTS(CAUSES); i++) {
        if (mentions(profile, stack, searched, CAUSES[i].words))
            return CAUSES[i].state;
    }
    return WALL_OTHER;
}

void wall_name_causes(Profile *profile)
{
    for (StackId id = 0; id < profile->stacks->len; id++) {
        size_t depth;
        const LocationId *stack = profile_stack(profile, id, &depth);
        if (depth == 0 || function_at(profile, stack[0]) ||
            !g_str_equal(module_at(profile, stack[0])->path, WALL_MODULE))
            continue;
        WallState cause = cause_of(profile, stack + 1, depth - 1);
        profile_set_frames(profile, stack[0], &(Frame){NAMES[cause].frame}, 1);
    }
}

bool *wall_find_idle(const Profile *profile)
{
    size_t count = profile->labels->len;
    /* A thread that changes its name has several sets of labels. The first stands for them all. */
    g_auto(IdTable) firsts = {0};
    g_autofree LabelsId *thread_of = g_new0(LabelsId, count);
    for (LabelsId id = 0; id < count; id++) {
        uint32_t tid = profile_labels(profile, id)->tid;
        thread_of[id] = tid ? id_table_intern(&firsts, tid, 0, id) : id;
    }
    g_autofree uint64_t *life = g_new0(uint64_t, count);
    g_autofree uint64_t *running = g_new0(uint64_t, count);
    MetricId wall = profile_find_metric(profile, WALL_METRIC);
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        LabelsId thread = thread_of[sample->labels];
        if (sample->metric != wall)
            continue;
        life[thread] = saturating_add(life[thread], sample->value);
        if (wall_state_of(profile, sample) == WALL_RUNNING)
            running[thread] = saturating_add(running[thread], sample->value);
    }
    bool *is_idle = g_new0(bool, count);
    for (LabelsId id = 0; id < count; id++)
        is_idle[id] = running[thread_of[id]] < life[thread_of[id]] / IDLE_RATIO;
    return is_idle;
}
