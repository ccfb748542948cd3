/* Turns run-time addresses into a profile's locations, and threads into its labels. */
#pragma once

#include "events/task_table.h"

typedef struct FunctionPlaces FunctionPlaces;

/* Either function may be NULL. */
typedef struct {
    /*
     * Called when an image is first met, to complete its module with a build id or a root. The
     * strings that it sets are copied at once.
     */
    void (*identify)(void *data, uint32_t pid, const Mapping *mapping, Module *module);
    /*
     * Asked for every address in anonymous memory, whose code can change from one moment to the
     * next. ID_NONE leaves it as a bare address.
     */
    LocationId (*locate_anonymous)(void *data, Profile *profile, uint32_t pid, uint64_t time,
                                   uint64_t address);
    void *data; /* of `identify` */
    void *anonymous_data;
    bool ignores_ids;          /* labels get no pid or tid */
    FunctionPlaces *functions; /* if set, a user location stands for its whole function */
} LocatorHooks;

typedef struct Locator Locator;

/* `tasks` and `profile` must outlive it. `hooks` is copied, and may be NULL. */
Locator *locator_new(const TaskTable *tasks, Profile *profile, const LocatorHooks *hooks);
void locator_free(Locator *locator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Locator, locator_free)

/*
 * Chooses the thread and moment of `sample` (its pid, tid, time and cgroup) for the calls below,
 * until the tasks next change. Returns the thread's labels.
 */
LabelsId locator_enter(Locator *locator, const PerfSample *sample);

/* An address outside every mapping gets a location in the unknown module. */
LocationId locator_user(Locator *locator, uint64_t address);
LocationId locator_kernel(Locator *locator, uint64_t address);
LocationId locator_unknown(Locator *locator, uint64_t address);

/*
 * The module and offset that locator_user() would add, for a caller that adds many at once. False
 * where it takes locator_user() to tell.
 */
bool locator_place_user(Locator *locator, uint64_t address, Location *place);

/* Locates the return addresses at the start of `chain`, up to a context marker or a zero. */
size_t locator_user_callers(Locator *locator, Cursor *chain, LocationId *callers);

/* For an address that comes without its privilege level. */
LocationId locator_any(Locator *locator, uint64_t address);

/* Whether a location is in no known mapping. */
bool locator_is_unknown(const Locator *locator, LocationId location);
