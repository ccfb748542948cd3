#include "record/branches/edge_tally.h"

enum { STEP_SLOTS = 1 << 14 };

/* A straight run from `start` and the branch that ends it. A trace's first has no start. */
typedef struct {
    uint64_t start, from, to;
    uint64_t maps_serial;
    uint32_t count; /* 0 in a free slot */
    LocationId start_location, from_location, to_location;
} Step;

struct EdgeTally {
    size_t used;
    uint16_t used_slots[STEP_SLOTS];
    Step steps[STEP_SLOTS];
};

EdgeTally *edge_tally_new(void)
{
    return g_new0(EdgeTally, 1);
}

void edge_tally_free(EdgeTally *tally)
{
    g_free(tally);
}

static bool is_wanted(const EdgeSink *sink, LocationId location)
{
    if (!sink->paths)
        return true;
    const char *path =
        profile_module(sink->profile, profile_location(sink->profile, location)->module)->path;
    return path && g_hash_table_contains(sink->paths, path);
}

static void move_to_profile(Step *step, const EdgeSink *sink)
{
    Profile *profile = sink->profile;
    bool from_wanted = is_wanted(sink, step->from_location);
    if (from_wanted || is_wanted(sink, step->to_location))
        edge_set_add(&profile->branches,
                     &(Edge){step->from_location, step->to_location, step->count});
    if (from_wanted && step->start &&
        profile_location(profile, step->start_location)->module ==
            profile_location(profile, step->from_location)->module)
        edge_set_add(&profile->ranges,
                     &(Edge){step->start_location, step->from_location, step->count});
    step->count = 0;
}

void edge_tally_add(EdgeTally *tally, const Trace *trace, const EdgeSink *sink)
{
    PerfSample thread = {.pid = trace->pid, .tid = trace->tid, .time = trace->time};
    tracker_meet(sink->tracker, &thread);
    Locator *locator = collector_locator(sink->collector);
    locator_enter(locator, &thread);
    uint64_t serial =
        task_table_view(tracker_tasks(sink->tracker), thread.pid, thread.tid, thread.time)
            .maps_serial;

    uint64_t start = 0;
    LocationId start_location = ID_NONE;
    for (size_t i = 0; i < trace->count; i++) {
        TakenBranch branch = trace->branches[i];
        size_t slot = hash_mix(start ^ branch.from << 20, branch.to << 40 ^ serial) % STEP_SLOTS;
        Step *step = &tally->steps[slot];
        if (!step->count || step->count == UINT32_MAX || step->start != start ||
            step->from != branch.from || step->to != branch.to || step->maps_serial != serial) {
            if (step->count)
                move_to_profile(step, sink);
            else
                tally->used_slots[tally->used++] = slot;
            *step = (Step){start, branch.from, branch.to, serial, .start_location = start_location};
            step->from_location = locator_user(locator, branch.from);
            step->to_location = locator_user(locator, branch.to);
        }
        step->count++;
        start = branch.to;
        start_location = step->to_location;
    }
}

void edge_tally_flush(EdgeTally *tally, const EdgeSink *sink)
{
    for (size_t i = 0; i < tally->used; i++)
        move_to_profile(&tally->steps[tally->used_slots[i]], sink);
    tally->used = 0;
}
