#include "events/task_table.h"

#define UPPER_HALF (UINT64_C(1) << 63)

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* What holds from a time on: for a process its maps, for a thread its name. */
typedef struct {
    uint64_t since;
    MapTree *maps;
    uint64_t maps_serial;
    uint64_t program; /* the serial of the first file that it mapped, or 0 */
    char *name;       /* a GRefString */
} State;

struct TaskTable {
    TasksMemory memory;
    GHashTable *processes; /* pid to a GArray of State, oldest first */
    GHashTable *threads;   /* tid to the same */
    GHashTable *cgroups;   /* id to path */
    ImageSet images;
    Mapping kernel;
    MapTree *kernel_modules;
    uint64_t lowest_kernel_address;
    uint64_t revision;
};

static void clear_state(void *item)
{
    State *state = item;
    map_tree_unref(state->maps);
    g_clear_pointer(&state->name, g_ref_string_release);
}

static void map_kernel(TaskTable *tasks, const Mapping *mapping)
{
    const Module *module = &mapping->image->module;
    /* On a 32-bit machine the kernel is not in the upper half of 64 bits. */
    if (module->anchor_address)
        tasks->lowest_kernel_address = MIN(tasks->lowest_kernel_address, module->anchor_address);
    if (!g_str_equal(module->path, KERNEL_IMAGE_NAME)) {
        tasks->kernel_modules = map_tree_replace(tasks->kernel_modules, mapping);
        return;
    }
    /* Its start and length are nonsense in old files, and zero where addresses are restricted. */
    if (tasks->kernel.image)
        tasks->kernel.image->users--;
    tasks->kernel = (Mapping){.end = UINT64_MAX, .image = mapping->image};
    mapping->image->users++;
}

TaskTable *task_table_new(TasksMemory memory)
{
    TaskTable *tasks = g_new0(TaskTable, 1);
    tasks->memory = memory;
    tasks->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    tasks->threads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    tasks->cgroups = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    tasks->lowest_kernel_address = UPPER_HALF;
    image_set_init(&tasks->images);
    task_table_apply(tasks,
                     &(Change){.kind = CHANGE_MAP, .is_kernel = true, .name = KERNEL_IMAGE_NAME});
    return tasks;
}

void task_table_free(TaskTable *tasks)
{
    g_hash_table_unref(tasks->processes);
    g_hash_table_unref(tasks->threads);
    g_hash_table_unref(tasks->cgroups);
    map_tree_unref(tasks->kernel_modules);
    image_set_clear(&tasks->images);
    g_free(tasks);
}

static State *last_state(GArray *states)
{
    return states ? &g_array_index(states, State, states->len - 1) : NULL;
}

static State *present_state(GHashTable *table, uint32_t id)
{
    return last_state(g_hash_table_lookup(table, GUINT_TO_POINTER(id)));
}

/* The state to alter for a change at `time`; it starts as a copy of the one before. */
static State *state_to_change(const TaskTable *tasks, GHashTable *table, uint32_t id, uint64_t time)
{
    if (tasks->memory == TASKS_PRESENT_ONLY)
        time = 0;
    GArray *states = g_hash_table_lookup(table, GUINT_TO_POINTER(id));
    State *last = last_state(states);
    if (last && time <= last->since)
        return last;
    if (!states) {
        states = g_array_sized_new(FALSE, FALSE, sizeof(State), 1);
        g_array_set_clear_func(states, clear_state);
        g_hash_table_insert(table, GUINT_TO_POINTER(id), states);
    }
    State next = {.since = time};
    if (last) {
        next.maps = map_tree_ref(last->maps);
        next.program = last->program;
        next.name = last->name ? g_ref_string_acquire(last->name) : NULL;
    }
    g_array_append_val(states, next);
    return last_state(states);
}

/* To those of `parent`, or to none if that is NULL. */
static void set_maps(TaskTable *tasks, const Change *change, const State *parent)
{
    State inherited = parent ? *parent : (State){0};
    MapTree *maps = map_tree_ref(inherited.maps);
    State *state = state_to_change(tasks, tasks->processes, change->pid, change->time);
    map_tree_unref(state->maps);
    state->maps = maps;
    state->maps_serial = inherited.maps_serial;
    state->program = inherited.program;
}

static void set_name(TaskTable *tasks, const Change *change, const char *name)
{
    char *kept = name ? g_ref_string_new(name) : NULL;
    State *state = state_to_change(tasks, tasks->threads, change->tid, change->time);
    g_clear_pointer(&state->name, g_ref_string_release);
    state->name = kept;
}

/*
 * Programs copy their code to huge pages, and move those into its place. The kernel reports no
 * unmapping, so what lies where a library was may also be a JIT's code, unless it has that shape.
 */
static bool is_copy_of_file(const State *state, const Mapping *mapping)
{
    const Mapping *file = map_tree_find(state->maps, mapping->start);
    if (!mapping->image || mapping->image->module.kind != MODULE_ANONYMOUS || !file ||
        file->image->module.kind != MODULE_ELF || mapping->end > file->end)
        return false;
    return file->image->serial == state->program ||
           (mapping->start | mapping->end) % HUGE_PAGE_BYTES == 0;
}

static void apply_map(TaskTable *tasks, const Change *change)
{
    Mapping mapping = {
        .start = change->start,
        .end = saturating_add(change->start, change->length),
        .file_offset = change->file_offset,
    };
    if (change->is_kernel || !change->is_data)
        mapping.image = image_set_intern(&tasks->images, change);
    if (change->is_kernel) {
        map_kernel(tasks, &mapping);
        return;
    }
    State *state = state_to_change(tasks, tasks->processes, change->pid, change->time);
    if (is_copy_of_file(state, &mapping))
        return;
    if (!state->program && mapping.image && mapping.image->module.kind == MODULE_ELF)
        state->program = mapping.image->serial;
    state->maps = map_tree_replace(state->maps, &mapping);
    state->maps_serial = tasks->revision;
}

static void apply_fork(TaskTable *tasks, const Change *change)
{
    /* Old versions of perf mark the forks that they make up only by their time. */
    bool was_running = change->was_running || change->time == 0;
    if (!was_running || !present_state(tasks->threads, change->tid)) {
        const State *parent = present_state(tasks->threads, change->parent_tid);
        set_name(tasks, change, parent ? parent->name : NULL);
    }
    if (was_running || change->pid == change->parent_pid)
        return;
    set_maps(tasks, change, present_state(tasks->processes, change->parent_pid));
}

void task_table_apply(TaskTable *tasks, const Change *change)
{
    tasks->revision++;
    switch (change->kind) {
    case CHANGE_MAP:
        apply_map(tasks, change);
        break;
    case CHANGE_FORK:
        apply_fork(tasks, change);
        break;
    case CHANGE_EXEC:
        set_maps(tasks, change, NULL);
        set_name(tasks, change, change->name);
        break;
    case CHANGE_NAME:
        set_name(tasks, change, change->name);
        break;
    case CHANGE_CGROUP:
        g_hash_table_insert(tasks->cgroups, g_memdup2(&change->inode, sizeof change->inode),
                            g_strdup(change->name));
        break;
    }
}

const uint64_t *task_table_revision(const TaskTable *tasks)
{
    return &tasks->revision;
}

/* The state at `time`, or NULL before the first. Narrows the view to the time that it lasts. */
static const State *state_at(GHashTable *table, uint32_t id, uint64_t time, ThreadView *view)
{
    const GArray *states = g_hash_table_lookup(table, GUINT_TO_POINTER(id));
    const State *found = NULL;
    size_t low = 0;
    size_t high = states ? states->len : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const State *state = &g_array_index(states, State, middle);
        if (state->since <= time) {
            found = state;
            view->first = MAX(view->first, state->since);
            low = middle + 1;
        } else {
            view->last = MIN(view->last, state->since - 1);
            high = middle;
        }
    }
    return found;
}

ThreadView task_table_view(const TaskTable *tasks, uint32_t pid, uint32_t tid, uint64_t time)
{
    ThreadView view = {.last = UINT64_MAX};
    const State *process = state_at(tasks->processes, pid, time, &view);
    const State *thread = state_at(tasks->threads, tid, time, &view);
    if (!thread || !thread->name)
        thread = state_at(tasks->threads, pid, time, &view);
    view.name = thread ? thread->name : NULL;
    view.maps = process ? process->maps : NULL;
    view.maps_serial = process ? process->maps_serial : 0;
    return view;
}

const Mapping *task_table_kernel_mapping(const TaskTable *tasks, uint64_t address)
{
    const Mapping *module = map_tree_find(tasks->kernel_modules, address);
    return module ? module : &tasks->kernel;
}

bool task_table_is_kernel_address(const TaskTable *tasks, uint64_t address)
{
    return address >= tasks->lowest_kernel_address;
}

const char *task_table_cgroup(const TaskTable *tasks, uint64_t id)
{
    return g_hash_table_lookup(tasks->cgroups, &id);
}

void task_table_forget_cgroups(TaskTable *tasks)
{
    tasks->revision++;
    g_hash_table_remove_all(tasks->cgroups);
}

void task_table_forget(TaskTable *tasks, bool (*is_gone)(uint32_t id, void *data), void *data)
{
    tasks->revision++;
    GHashTable *tables[] = {tasks->processes, tasks->threads};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, tables[i]);
        for (void *id; g_hash_table_iter_next(&iterator, &id, NULL);) {
            if (is_gone(GPOINTER_TO_UINT(id), data))
                g_hash_table_iter_remove(&iterator);
        }
    }
    image_set_forget_unused(&tasks->images);
}
