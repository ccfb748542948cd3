#include "trial/active_run.h"

#include "base/clock.h"

#include <poll.h>

/* Of the time so far, between the bounds: often enough to see how long a short command sleeps. */
#define SHARE_BETWEEN_LOOKS 0.02
enum { FEWEST_MILLISECONDS_BETWEEN_LOOKS = 3, MOST_MILLISECONDS_BETWEEN_LOOKS = 100 };

typedef struct {
    ActiveRun active;
    bool has_ended;
    Trial *filler;     /* keeps up the pressure on the other side */
    ProcessTree *tree; /* of the command, while its sleep is watched */
} Side;

typedef struct {
    Side sides[SLOT_COUNT];
    cpu_set_t server_cpus, command_cpus;
} Duet;

static void duet_clear(Duet *duet)
{
    for (Slot slot = 0; slot < SLOT_COUNT; slot++) {
        g_clear_pointer(&duet->sides[slot].filler, trial_free);
        g_clear_pointer(&duet->sides[slot].tree, process_tree_free);
        active_run_clear(&duet->sides[slot].active);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Duet, duet_clear)

static void share_out_cpus(Duet *duet, bool has_servers)
{
    cpu_set_t allowed;
    if (!has_servers || sched_getaffinity(0, sizeof allowed, &allowed) < 0 ||
        CPU_COUNT(&allowed) < 2) {
        CPU_SET(MAX(sched_getcpu(), 0), &duet->command_cpus);
        duet->server_cpus = duet->command_cpus;
        return;
    }
    int for_servers = CPU_COUNT(&allowed) / 2;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed))
            CPU_SET(cpu, for_servers-- > 0 ? &duet->server_cpus : &duet->command_cpus);
    }
}

static void wait_for_either(const Duet *duet, double age)
{
    const Monitor *monitor = duet->sides[0].active.runner->monitor;
    struct pollfd waits[SLOT_COUNT + 1] = {[SLOT_COUNT] = {monitor_cancel_fd(monitor), POLLIN}};
    for (Slot slot = 0; slot < SLOT_COUNT; slot++) {
        const Side *side = &duet->sides[slot];
        const Trial *trial = side->has_ended ? side->filler : side->active.run->trial;
        waits[slot] = (struct pollfd){trial ? child_done_fd(trial->child) : -1, POLLIN};
    }
    int milliseconds = CLAMP((int)(age * SHARE_BETWEEN_LOOKS * 1000),
                             FEWEST_MILLISECONDS_BETWEEN_LOOKS, MOST_MILLISECONDS_BETWEEN_LOOKS);
    poll(waits, G_N_ELEMENTS(waits),
         duet->sides[0].tree ? milliseconds : MOST_MILLISECONDS_BETWEEN_LOOKS);
}

static bool look_at(Side *side, double since_last_look, GError **error)
{
    if (side->has_ended)
        return true;
    side->has_ended = active_run_poll(&side->active, 0);
    if (side->has_ended)
        return active_run_wait(&side->active, error);
    if (side->tree && process_tree_is_asleep(side->tree))
        side->active.run->asleep_seconds += since_last_look;
    return true;
}

static bool fill(Side *side, GError **error)
{
    if (!side->has_ended || !child_succeeded(&side->active.run->trial->result) ||
        (side->filler && !trial_poll(side->filler, 0, NULL)))
        return true;
    g_clear_pointer(&side->filler, trial_free);
    side->filler = active_run_start_extra(&side->active, 0, error);
    return side->filler != NULL;
}

static bool wait_for_both(Duet *duet, bool keeps_pressure, GError **error)
{
    Side *first = &duet->sides[FIRST_SLOT];
    Side *second = &duet->sides[SECOND_SLOT];
    double started = monotonic_seconds();
    for (double last_look = started;;) {
        wait_for_either(duet, last_look - started);
        double now = monotonic_seconds();
        if (!monitor_keep_going(first->active.runner->monitor, error) ||
            !look_at(first, now - last_look, error) || !look_at(second, now - last_look, error))
            return false;
        last_look = now;
        if (first->has_ended && second->has_ended)
            break;
        if (keeps_pressure && !(fill(first, error) && fill(second, error)))
            return false;
    }
    g_clear_pointer(&first->filler, trial_free);
    g_clear_pointer(&second->filler, trial_free);
    return true;
}

static bool run_commands(Duet *duet, bool keeps_pressure, GError **error)
{
    for (Slot slot = 0; slot < SLOT_COUNT; slot++) {
        Side *side = &duet->sides[slot];
        if (!active_run_hold(&side->active, error))
            return false;
        if (side->active.request->watches_sleep) {
            side->tree = process_tree_new(child_supervisor_pid(side->active.run->trial->child));
            /* The first look reads the whole machine, and so comes before the clock starts. */
            process_tree_list(side->tree);
        }
    }
    for (Slot slot = 0; slot < SLOT_COUNT; slot++) {
        if (!child_release(duet->sides[slot].active.run->trial->child, error))
            return false;
    }
    return wait_for_both(duet, keeps_pressure, error);
}

bool run_duet(Runner *runner, const RunRequest requests[SLOT_COUNT], bool keeps_pressure,
              Run *runs[SLOT_COUNT], GError **error)
{
    g_auto(Duet) duet = {0};
    share_out_cpus(&duet, requests[0].workload->server != NULL);
    bool can_run = true;
    for (Slot slot = 0; slot < SLOT_COUNT; slot++) {
        ActiveRun *active = &duet.sides[slot].active;
        *active = (ActiveRun){runner, &requests[slot], slot, &duet.server_cpus, &duet.command_cpus};
        if (!active_run_begin(active, error))
            return false;
        can_run &= !run_server_failure(active->run);
    }
    if (can_run && !run_commands(&duet, keeps_pressure, error))
        return false;
    for (Slot slot = 0; slot < SLOT_COUNT; slot++) {
        if (!(runs[slot] = active_run_finish(&duet.sides[slot].active, error)))
            return false;
    }
    return true;
}
