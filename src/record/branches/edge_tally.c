#include "record/branches/edge_tally.h"

enum { MOST_STEPS = 160 * 1000 };

/* A straight run from `start` and the branch that ends it. A path's first has no start. */
typedef struct {
    LocationId start, from, to;
    uint32_t count : 31;
    bool is_in_file : 1; /* elsewhere, an address may stand for other code the next time */
} Step;

struct EdgeTally {
    IdTable index;     /* by a hash of a step's addresses and address space */
    uint64_t branches; /* since the last flush, which comes before a count could overflow */
    Step steps[MOST_STEPS];
};

EdgeTally *edge_tally_new(void)
{
    return g_new0(EdgeTally, 1);
}

void edge_tally_free(EdgeTally *tally)
{
    id_table_clear(&tally->index);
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
    if (!step->count)
        return;
    Profile *profile = sink->profile;
    bool from_wanted = is_wanted(sink, step->from);
    if (from_wanted || is_wanted(sink, step->to))
        edge_set_add(&profile->branches, &(Edge){step->from, step->to, step->count});
    if (from_wanted && step->start != ID_NONE &&
        profile_location(profile, step->start)->module ==
            profile_location(profile, step->from)->module)
        edge_set_add(&profile->ranges, &(Edge){step->start, step->from, step->count});
    step->count = 0;
}

static bool is_in_file(const Profile *profile, LocationId location)
{
    return profile_module(profile, profile_location(profile, location)->module)->kind == MODULE_ELF;
}

static Step locate_step(const EdgeSink *sink, LocationId start, const TakenBranch *branch)
{
    Locator *locator = collector_locator(sink->collector);
    Step step = {start, .from = locator_user(locator, branch->from)};
    step.to = locator_user(locator, branch->to);
    step.is_in_file = is_in_file(sink->profile, step.from) && is_in_file(sink->profile, step.to);
    return step;
}

static uint64_t step_key(const BurstPath *path, size_t index, uint64_t address_space)
{
    uint64_t start = index ? path->branches[index - 1].to : 0;
    const TakenBranch *branch = &path->branches[index];
    return hash_mix(hash_mix(hash_mix(address_space, start), branch->from), branch->to);
}

void edge_tally_add(EdgeTally *tally, const BurstPath *path, const EdgeSink *sink)
{
    if (tally->index.count + path->count > MOST_STEPS || tally->branches + path->count > INT32_MAX)
        edge_tally_finish(tally, sink);
    tally->branches += path->count;
    PerfSample thread = {.pid = path->pid, .tid = path->tid, .time = path->time};
    tracker_meet(sink->tracker, &thread);
    locator_enter(collector_locator(sink->collector), &thread);
    ThreadView view =
        task_table_view(tracker_tasks(sink->tracker), thread.pid, thread.tid, thread.time);
    uint64_t address_space = hash_mix(0, view.maps_serial);

    LocationId start = ID_NONE;
    for (size_t i = 0; i < path->count; i++) {
        const TakenBranch *branch = &path->branches[i];
        uint32_t fresh = tally->index.count;
        uint32_t id = id_table_intern(&tally->index, step_key(path, i, address_space),
                                      (uint32_t)branch->from, fresh);
        Step *step = &tally->steps[id];
        if (id == fresh || !step->is_in_file) {
            if (id != fresh)
                move_to_profile(step, sink);
            *step = locate_step(sink, start, branch);
        }
        step->count++;
        start = step->to;
    }
}

void edge_tally_flush(EdgeTally *tally, const EdgeSink *sink)
{
    for (size_t i = 0; i < tally->index.count; i++)
        move_to_profile(&tally->steps[i], sink);
    tally->branches = 0;
}

void edge_tally_finish(EdgeTally *tally, const EdgeSink *sink)
{
    edge_tally_flush(tally, sink);
    id_table_clear(&tally->index);
}
