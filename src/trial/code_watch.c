#include "trial/code_watch.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/text.h"
#include "record/event_set.h"
#include "record/perf_event.h"
#include "record/probe.h"
#include "trial/stand_in.h"

#include <sys/eventfd.h>
#include <sys/stat.h>

EMBED_BYTES(witness_library, PRELOAD_DIRECTORY "/witness.so")

enum { RING_SIZE = 256 << 10 };
#define SECONDS_BETWEEN_DRAINS 0.05

struct CodeWatch {
    GHashTable *seen;

    EventSet *events;
    EventLayout layout;
    GHashTable *loaders; /* the pids in which the loader runs as the program, as for ldd */
    GThread *reader;
    int stop;

    char *library; /* these two are NULL with perf_event */
    char *list;
};

bool code_watch_is_exact(void)
{
    PerfSupport support;
    return perf_support_probe(&support, NULL);
}

static bool prepare_witness(CodeWatch *watch, const char *folder, GError **error)
{
    watch->library = g_build_filename(folder, "witness.so", NULL);
    watch->list = g_build_filename(folder, "witnessed", NULL);
    g_autoptr(GBytes) library = witness_library();
    if (!audit_library_write(watch->library, library, error) ||
        !file_write(watch->list, "", 0, 0600, error))
        return false;
    /* The folder is what keeps others out. */
    return chmod(watch->list, 0622) == 0 || fail_errno(error, "cannot open up %s", watch->list);
}

CodeWatch *code_watch_new(const char *folder, GError **error)
{
    g_autoptr(CodeWatch) watch = g_new0(CodeWatch, 1);
    watch->stop = -1;
    watch->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    watch->loaders = g_hash_table_new(NULL, NULL);
    if (!code_watch_is_exact() && !prepare_witness(watch, folder, error))
        return NULL;
    return g_steal_pointer(&watch);
}

static void stop_reader(CodeWatch *watch)
{
    if (!watch->reader)
        return;
    eventfd_write(watch->stop, 1);
    g_thread_join(g_steal_pointer(&watch->reader));
}

void code_watch_free(CodeWatch *watch)
{
    stop_reader(watch);
    close_fd(&watch->stop);
    g_clear_pointer(&watch->events, event_set_free);
    g_hash_table_unref(watch->seen);
    g_hash_table_unref(watch->loaders);
    g_free(watch->library);
    g_free(watch->list);
    g_free(watch);
}

GStrv code_watch_environment(const CodeWatch *watch, GStrv envp)
{
    if (!watch->library)
        return envp;
    envp = g_environ_setenv(envp, "PERFSMITH_WITNESS", watch->list, TRUE);
    return audit_library_add(envp, watch->library);
}

static void handle_record(void *data, const PerfRecord *record)
{
    CodeWatch *watch = data;
    Change change;
    if (!record_is_change(record) || !change_decode(record, &watch->layout, &change))
        return;
    void *pid = GUINT_TO_POINTER(change.pid);
    if (change.kind == CHANGE_EXEC && g_str_has_prefix(change.name, "ld-linux"))
        g_hash_table_add(watch->loaders, pid);
    else if (change.kind == CHANGE_EXEC)
        g_hash_table_remove(watch->loaders, pid);
    if (change.kind != CHANGE_MAP || change.is_data || g_hash_table_contains(watch->loaders, pid))
        return;
    g_hash_table_add(watch->seen, g_strdup(change.name));
    if (change.build_id_size > 0)
        g_hash_table_add(watch->seen, text_hex(change.build_id, change.build_id_size));
}

/* Not event_set_wait(), which has nothing to wait for once a server has daemonized. */
static void *read_records(void *data)
{
    CodeWatch *watch = data;
    GPollFD stop = {.fd = watch->stop, .events = G_IO_IN};
    do {
        g_poll(&stop, 1, (int)(SECONDS_BETWEEN_DRAINS * 1000));
        event_set_drain(watch->events, &watch->layout, handle_record, watch);
    } while (!stop.revents);
    return NULL;
}

bool code_watch_start(CodeWatch *watch, pid_t pid, GError **error)
{
    if (watch->library)
        return true;
    struct perf_event_attr attr = perf_event_software(PERF_COUNT_SW_DUMMY);
    attr.exclude_kernel = attr.exclude_hv = 1;
    attr.mmap = attr.mmap2 = attr.build_id = attr.comm = attr.comm_exec = 1;
    watch->events = event_set_new(&(RecordTarget){.pids = &pid, .pid_count = 1}, RING_SIZE, error);
    if (!watch->events || !perf_event_fit(&attr, error) ||
        !event_set_add(watch->events, &attr, error) || !event_set_begin(watch->events, error))
        return false;
    watch->layout = event_layout_of(&attr);
    if ((watch->stop = eventfd(0, EFD_CLOEXEC)) < 0)
        return fail_errno(error, "cannot watch what the command runs");
    watch->reader = g_thread_new("code-watch", read_records, watch);
    return true;
}

GHashTable *code_watch_finish(CodeWatch *watch)
{
    stop_reader(watch);
    g_autofree char *paths = NULL;
    gsize size = 0;
    if (watch->list && g_file_get_contents(watch->list, &paths, &size, NULL)) {
        for (const char *path = paths; path < paths + size; path += strlen(path) + 1)
            g_hash_table_add(watch->seen, g_strdup(path));
    }
    return watch->seen;
}
