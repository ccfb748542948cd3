#include "formats/uftrace/tasks.h"

#include "base/clock.h"
#include "base/order.h"
#include "base/proc_maps.h"
#include "formats/uftrace/files.h"

#define BUILD_ID_MARK " build-id:"

enum { MAX_FORK_DEPTH = 4096 };

static void free_session(void *data)
{
    UftraceSession *session = data;
    g_free(session->id);
    g_free(session->program);
    g_clear_pointer(&session->mappings, g_array_unref);
    g_array_unref(session->loaded);
    g_free(session);
}

static void free_process(void *data)
{
    TracedProcess *process = data;
    g_ptr_array_unref(process->sessions);
    g_free(process);
}

static TracedProcess *intern_process(Tasks *tasks, uint32_t pid)
{
    TracedProcess *process = g_hash_table_lookup(tasks->processes, GUINT_TO_POINTER(pid));
    if (!process) {
        process = g_new(TracedProcess, 1);
        *process = (TracedProcess){.pid = pid, .sessions = g_ptr_array_new()};
        g_hash_table_insert(tasks->processes, GUINT_TO_POINTER(pid), process);
    }
    return process;
}

static Image *intern_image(Tasks *tasks, const char *path, const char *build_id)
{
    g_autofree char *key = g_strconcat(path, "\n", build_id, NULL);
    Image *image = g_hash_table_lookup(tasks->images, key);
    if (!image) {
        image = image_new(path, build_id);
        g_hash_table_insert(tasks->images, g_steal_pointer(&key), image);
    }
    return image;
}

/* What follows `key`, such as " pid=", in a line. */
static const char *field(const char *line, const char *key)
{
    const char *found = strstr(line, key);
    return found ? found + strlen(key) : "";
}

static uint64_t number_field(const char *line, const char *key, unsigned base)
{
    return g_ascii_strtoull(field(line, key), NULL, base);
}

static uint64_t time_field(const char *line)
{
    char *rest;
    uint64_t seconds = g_ascii_strtoull(field(line, " timestamp="), &rest, 10);
    return seconds * NS_PER_SECOND + (*rest == '.' ? g_ascii_strtoull(rest + 1, NULL, 10) : 0);
}

static char *quoted_field(const char *line, const char *key)
{
    const char *text = field(line, key);
    const char *end = strrchr(text, '"');
    return g_strndup(text, end ? (size_t)(end - text) : strlen(text));
}

static char *session_id_field(const char *line)
{
    const char *text = field(line, " sid=");
    return g_strndup(text, strspn(text, "0123456789abcdef"));
}

static void add_session(Tasks *tasks, const char *line)
{
    g_autofree char *id = session_id_field(line);
    if (g_hash_table_contains(tasks->sessions, id))
        return;
    UftraceSession *session = g_new(UftraceSession, 1);
    *session = (UftraceSession){
        .number = g_hash_table_size(tasks->sessions) + 1,
        .time = time_field(line),
        .id = g_steal_pointer(&id),
        .program = quoted_field(line, " exename=\""),
        .loaded = g_array_new(FALSE, FALSE, sizeof(ImageMapping)),
    };
    g_hash_table_insert(tasks->sessions, session->id, session);
    g_ptr_array_add(intern_process(tasks, number_field(line, " pid=", 10))->sessions, session);
}

static void add_library(Tasks *tasks, const char *line)
{
    g_autofree char *id = session_id_field(line);
    g_autofree char *path = quoted_field(line, " libname=\"");
    UftraceSession *session = g_hash_table_lookup(tasks->sessions, id);
    if (!session)
        return;
    ImageMapping mapping = {
        .start = number_field(line, " base=", 16),
        .time = time_field(line),
        .image = intern_image(tasks, path, NULL),
    };
    g_array_append_val(session->loaded, mapping);
}

static void add_line(Tasks *tasks, const char *line)
{
    uint32_t pid = number_field(line, " pid=", 10);
    if (g_str_has_prefix(line, "SESS ")) {
        add_session(tasks, line);
    } else if (g_str_has_prefix(line, "DLOP ")) {
        add_library(tasks, line);
    } else if (g_str_has_prefix(line, "TASK ")) {
        uint32_t tid = number_field(line, " tid=", 10);
        if (g_hash_table_insert(tasks->thread_pids, GUINT_TO_POINTER(tid), GUINT_TO_POINTER(pid)))
            intern_process(tasks, pid)->thread_count++;
    } else if (g_str_has_prefix(line, "FORK ")) {
        TracedProcess *process = intern_process(tasks, pid);
        process->parent = number_field(line, " ppid=", 10);
        process->fork_time = time_field(line);
    }
}

DEFINE_ASCENDING(compare_load_times, ImageMapping, time)

Tasks *tasks_read(const char *directory, bool has_relative_symbols, GError **error)
{
    g_autofree char *text = uftrace_read_text(directory, "task.txt", 0, error);
    if (!text)
        return NULL;
    Tasks *tasks = g_new(Tasks, 1);
    *tasks = (Tasks){
        .directory = g_strdup(directory),
        .has_relative_symbols = has_relative_symbols,
        .processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
        .thread_pids = g_hash_table_new(NULL, NULL),
        .sessions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_session),
        .images =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)image_free),
    };
    char *rest = text;
    for (char *line; (line = uftrace_next_line(&rest));)
        add_line(tasks, line);

    GHashTableIter sessions;
    g_hash_table_iter_init(&sessions, tasks->sessions);
    for (void *session; g_hash_table_iter_next(&sessions, NULL, &session);)
        g_array_sort(((UftraceSession *)session)->loaded, compare_load_times);
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    g_free(tasks->directory);
    g_hash_table_unref(tasks->processes);
    g_hash_table_unref(tasks->thread_pids);
    g_hash_table_unref(tasks->sessions);
    g_hash_table_unref(tasks->images);
    g_free(tasks);
}

TracedProcess *tasks_process_of(Tasks *tasks, uint32_t tid)
{
    uint32_t pid = GPOINTER_TO_UINT(g_hash_table_lookup(tasks->thread_pids, GUINT_TO_POINTER(tid)));
    return intern_process(tasks, pid ? pid : tid);
}

/* The process's own latest session at `time`, or NULL; lowers `until` to before the next. */
static UftraceSession *own_session(const TracedProcess *process, uint64_t time, uint64_t *until)
{
    UftraceSession *latest = NULL;
    for (size_t i = 0; i < process->sessions->len; i++) {
        UftraceSession *session = process->sessions->pdata[i];
        if (session->time > time) {
            *until = session->time - 1;
            break;
        }
        latest = session;
    }
    return latest;
}

static UftraceSession *inherited_session(const Tasks *tasks, const TracedProcess *process)
{
    for (int depth = 0; depth < MAX_FORK_DEPTH; depth++) {
        uint64_t time = process->fork_time;
        uint64_t unused;
        process = g_hash_table_lookup(tasks->processes, GUINT_TO_POINTER(process->parent));
        UftraceSession *session = process ? own_session(process, time, &unused) : NULL;
        if (session || !process)
            return session;
    }
    return NULL;
}

AddressView tasks_view(const Tasks *tasks, const TracedProcess *process, uint64_t time)
{
    AddressView view = {.until = UINT64_MAX};
    view.session = own_session(process, time, &view.until);
    if (!view.session && process->parent)
        view.session = inherited_session(tasks, process);
    if (!view.session && process->sessions->len > 0)
        view.session = process->sessions->pdata[0];
    if (!view.session)
        return view;
    const GArray *loaded = view.session->loaded;
    view.loaded =
        COUNT_LEADING(i, loaded->len, g_array_index(loaded, ImageMapping, i).time <= time);
    if (view.loaded < loaded->len)
        view.until = MIN(view.until, g_array_index(loaded, ImageMapping, view.loaded).time - 1);
    return view;
}

/* "START-END r-xp 00000000 00:00 0   PATH build-id:HEX" */
static void add_mapping(Tasks *tasks, UftraceSession *session, char *line)
{
    MapsEntry entry;
    if (!proc_maps_parse_line(line, &entry))
        return;
    char *build_id = g_strrstr(entry.name, BUILD_ID_MARK);
    if (build_id) {
        *build_id = '\0';
        build_id += strlen(BUILD_ID_MARK);
    }
    ImageMapping mapping = {entry.start, entry.end,
                            .image = intern_image(tasks, entry.name, build_id)};
    g_array_append_val(session->mappings, mapping);
}

static void load_mappings(Tasks *tasks, UftraceSession *session)
{
    session->mappings = g_array_new(FALSE, FALSE, sizeof(ImageMapping));
    g_autofree char *name = g_strdup_printf("sid-%s.map", session->id);
    g_autofree char *text = uftrace_read_text(tasks->directory, name, 0, NULL);
    char *rest = text;
    for (char *line; (line = uftrace_next_line(&rest));)
        add_mapping(tasks, session, line);
}

CodePlace tasks_locate(Tasks *tasks, const AddressView *view, uint64_t address)
{
    UftraceSession *session = view->session;
    if (!session)
        return (CodePlace){0};
    if (!session->mappings)
        load_mappings(tasks, session);
    for (size_t i = 0; i < session->mappings->len; i++) {
        const ImageMapping *mapping = &g_array_index(session->mappings, ImageMapping, i);
        if (address < mapping->start || address >= mapping->end)
            continue;
        uint64_t offset = tasks->has_relative_symbols ? address - mapping->start : address;
        return (CodePlace){mapping->image, image_find(mapping->image, tasks->directory, offset)};
    }
    /* Latest first: a library may take the place of one that was closed. */
    for (size_t i = view->loaded; i-- > 0;) {
        const ImageMapping *mapping = &g_array_index(session->loaded, ImageMapping, i);
        if (address < mapping->start)
            continue;
        const ImageSymbol *symbol =
            image_find(mapping->image, tasks->directory, address - mapping->start);
        if (symbol)
            return (CodePlace){mapping->image, symbol};
    }
    return (CodePlace){0};
}
