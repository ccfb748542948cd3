#include "events/locator.h"

#include "symbols/function_places.h"

/* Both caches are direct-mapped: a miss only costs the look-up that they save. */
enum {
    THREAD_CACHE_SIZE = 256,
    ADDRESS_CACHE_BITS = 13,
};

enum { MAX_KEPT_CALLERS = 256, WORD = sizeof(uint64_t) };

/* Takes the place of a serial of user maps, for the kernel's. */
#define KERNEL_SERIAL UINT64_MAX

typedef struct {
    uint32_t pid;
    uint32_t tid;
    uint64_t cgroup;
    uint64_t revision;
    ThreadView view;
    LabelsId labels;
    const Mapping *last_mapping;
    ModuleId last_module;
} CachedThread;

typedef struct {
    uint64_t address;
    uint64_t serial;
    uint32_t location_plus_one;
} CachedAddress;

/* The callers of the last sample, of which the next one often shares all but the first few. */
typedef struct {
    uint64_t serial;
    size_t count; /* of the last entries of both arrays */
    uint64_t words[MAX_KEPT_CALLERS];
    LocationId locations[MAX_KEPT_CALLERS];
} KeptCallers;

struct Locator {
    const TaskTable *tasks;
    const uint64_t *revision;
    Profile *profile;
    LocatorHooks hooks;
    IdTable modules; /* by the image's serial */
    ModuleId unknown_module;
    CachedThread *thread;
    uint64_t time;
    bool met_anonymous; /* code whose name holds only for the moment */
    KeptCallers kept;
    CachedThread threads[THREAD_CACHE_SIZE];
    CachedAddress addresses[1 << ADDRESS_CACHE_BITS];
};

Locator *locator_new(const TaskTable *tasks, Profile *profile, const LocatorHooks *hooks)
{
    Locator *locator = g_new0(Locator, 1);
    locator->tasks = tasks;
    locator->revision = task_table_revision(tasks);
    locator->profile = profile;
    locator->hooks = hooks ? *hooks : (LocatorHooks){0};
    locator->unknown_module = ID_NONE;
    locator->thread = &locator->threads[0];
    return locator;
}

void locator_free(Locator *locator)
{
    id_table_clear(&locator->modules);
    g_free(locator);
}

static void look_up_thread(Locator *locator, const PerfSample *sample, CachedThread *thread)
{
    *thread = (CachedThread){
        .pid = sample->pid,
        .tid = sample->tid,
        .cgroup = sample->cgroup,
        .revision = *locator->revision,
        .view = task_table_view(locator->tasks, sample->pid, sample->tid, sample->time),
    };
    /* A task that is being reaped has no ids any more. */
    Labels labels = {
        .pid = sample->pid == KERNEL_PID ? 0 : sample->pid,
        .tid = sample->tid == KERNEL_PID ? 0 : sample->tid,
        .command = thread->view.name,
        .cgroup = task_table_cgroup(locator->tasks, sample->cgroup),
    };
    if (locator->hooks.ignores_ids)
        labels.pid = labels.tid = 0;
    thread->labels = profile_add_labels(locator->profile, &labels);
}

LabelsId locator_enter(Locator *locator, const PerfSample *sample)
{
    CachedThread *thread = &locator->threads[sample->tid % THREAD_CACHE_SIZE];
    if (thread->tid != sample->tid || thread->pid != sample->pid ||
        thread->cgroup != sample->cgroup || thread->revision != *locator->revision ||
        sample->time < thread->view.first || sample->time > thread->view.last)
        look_up_thread(locator, sample, thread);
    locator->thread = thread;
    locator->time = sample->time;
    return thread->labels;
}

static ModuleId module_of(Locator *locator, const Mapping *mapping)
{
    ModuleId id = id_table_find(&locator->modules, mapping->image->serial, 0);
    if (id != ID_NONE)
        return id;
    Module module = mapping->image->module;
    if (locator->hooks.identify)
        locator->hooks.identify(locator->hooks.data, locator->thread->pid, mapping, &module);
    id = profile_add_module(locator->profile, &module);
    return id_table_intern(&locator->modules, mapping->image->serial, 0, id);
}

LocationId locator_unknown(Locator *locator, uint64_t address)
{
    if (locator->unknown_module == ID_NONE)
        locator->unknown_module =
            profile_add_module(locator->profile, &(Module){.kind = MODULE_UNKNOWN});
    return profile_add_location(locator->profile, locator->unknown_module, address);
}

bool locator_is_unknown(const Locator *locator, LocationId location)
{
    return profile_location(locator->profile, location)->module == locator->unknown_module;
}

static inline CachedAddress *cache_slot(Locator *locator, uint64_t address)
{
    return &locator
                ->addresses[(address * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - ADDRESS_CACHE_BITS)];
}

static inline bool slot_holds(const CachedAddress *slot, uint64_t address, uint64_t serial)
{
    return slot->address == address && slot->serial == serial && slot->location_plus_one;
}

static LocationId remember(CachedAddress *slot, uint64_t address, uint64_t serial,
                           LocationId location)
{
    *slot = (CachedAddress){address, serial, location + 1};
    return location;
}

/* Also sets the thread's `last_module`. */
static const Mapping *find_mapping(Locator *locator, uint64_t address)
{
    CachedThread *thread = locator->thread;
    const Mapping *mapping = thread->last_mapping;
    if (mapping && address >= mapping->start && address < mapping->end)
        return mapping;
    mapping = map_tree_find(thread->view.maps, address);
    if (mapping) {
        thread->last_mapping = mapping;
        thread->last_module = module_of(locator, mapping);
    }
    return mapping;
}

bool locator_place_user(Locator *locator, uint64_t address, Location *place)
{
    const Mapping *mapping = find_mapping(locator, address);
    if (!mapping)
        return false;
    ModuleKind kind = mapping->image->module.kind;
    *place = (Location){.module = locator->thread->last_module, .offset = address};
    if (kind == MODULE_ANONYMOUS)
        return !locator->hooks.locate_anonymous;
    place->offset = address - mapping->start + (kind == MODULE_ELF ? mapping->file_offset : 0);
    return true;
}

static LocationId add_place(Locator *locator, const Location *place)
{
    if (locator->hooks.functions)
        return function_places_add(locator->hooks.functions, place->module, place->offset);
    return profile_add_location(locator->profile, place->module, place->offset);
}

G_GNUC_NO_INLINE
static LocationId look_up_user(Locator *locator, uint64_t address, CachedAddress *slot)
{
    const CachedThread *thread = locator->thread;
    uint64_t serial = thread->view.maps_serial;
    Location place;
    if (locator_place_user(locator, address, &place))
        return remember(slot, address, serial, add_place(locator, &place));
    if (!find_mapping(locator, address))
        return remember(slot, address, serial, locator_unknown(locator, address));
    locator->met_anonymous = true;
    LocationId named = locator->hooks.locate_anonymous(
        locator->hooks.anonymous_data, locator->profile, thread->pid, locator->time, address);
    return named != ID_NONE ? named
                            : profile_add_location(locator->profile, thread->last_module, address);
}

static inline LocationId locate_user(Locator *locator, uint64_t address, uint64_t serial)
{
    CachedAddress *slot = cache_slot(locator, address);
    if (G_LIKELY(slot_holds(slot, address, serial)))
        return slot->location_plus_one - 1;
    return look_up_user(locator, address, slot);
}

LocationId locator_user(Locator *locator, uint64_t address)
{
    return locate_user(locator, address, locator->thread->view.maps_serial);
}

static size_t locate_callers(Locator *locator, Cursor chain, LocationId *callers)
{
    uint64_t serial = locator->thread->view.maps_serial;
    size_t count = 0;
    for (uint64_t address; (address = cursor_u64(&chain)) && address < PERF_CONTEXT_MAX;)
        callers[count++] = locate_user(locator, address - 1, serial);
    return count;
}

/* How many of the last of `count` words are the kept ones. */
static size_t count_shared(const KeptCallers *kept, const uint8_t *words, size_t count)
{
    size_t most = MIN(count, kept->count);
    size_t shared = 0;
    while (shared < most && memcmp(words + (count - 1 - shared) * WORD,
                                   &kept->words[MAX_KEPT_CALLERS - 1 - shared], WORD) == 0)
        shared++;
    return shared;
}

size_t locator_user_callers(Locator *locator, Cursor *chain, LocationId *callers)
{
    KeptCallers *kept = &locator->kept;
    uint64_t serial = locator->thread->view.maps_serial;
    const uint8_t *words = chain->data + chain->position;
    size_t count = cursor_left(chain) / WORD;
    size_t shared = kept->serial == serial ? count_shared(kept, words, count) : 0;
    size_t fresh = count - shared;
    locator->met_anonymous = false;
    size_t found =
        locate_callers(locator, (Cursor){words, fresh * WORD, .swap = chain->swap}, callers);
    if (found < fresh) {
        cursor_skip(chain, found * WORD);
        return found;
    }
    memcpy(callers + fresh, kept->locations + MAX_KEPT_CALLERS - shared, shared * sizeof *callers);
    if (!locator->met_anonymous && count <= MAX_KEPT_CALLERS) {
        kept->serial = serial;
        kept->count = count;
        memcpy(kept->words + MAX_KEPT_CALLERS - count, words, fresh * WORD);
        memcpy(kept->locations + MAX_KEPT_CALLERS - count, callers, fresh * sizeof *callers);
    }
    cursor_skip(chain, count * WORD);
    return count;
}

LocationId locator_kernel(Locator *locator, uint64_t address)
{
    CachedAddress *slot = cache_slot(locator, address);
    if (slot_holds(slot, address, KERNEL_SERIAL))
        return slot->location_plus_one - 1;
    ModuleId module = module_of(locator, task_table_kernel_mapping(locator->tasks, address));
    return remember(slot, address, KERNEL_SERIAL,
                    profile_add_location(locator->profile, module, address));
}

LocationId locator_any(Locator *locator, uint64_t address)
{
    bool is_kernel = task_table_is_kernel_address(locator->tasks, address) &&
                     !map_tree_find(locator->thread->view.maps, address);
    return is_kernel ? locator_kernel(locator, address) : locator_user(locator, address);
}
