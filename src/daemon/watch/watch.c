#include "daemon/watch/watch.h"

#include "daemon/watch/stages.h"

struct Watches {
    Context *context;
    bool once;
    GHashTable *by_path;
};

typedef struct {
    Context *context;
    bool once;
    Ticket *ticket;
    GThread *thread;
    atomic_bool has_ended;
} Watch;

static void *run(void *data)
{
    Watch *watch = data;
    metrics_add(watch->context->metrics, METRIC_WATCHED, 1);
    stages_run(watch->context, watch->ticket, watch->once);
    metrics_add(watch->context->metrics, METRIC_WATCHED, -1);
    watch->has_ended = true;
    return NULL;
}

static void start(Watches *watches, Ticket *ticket)
{
    Watch *watch = g_new(Watch, 1);
    *watch = (Watch){.context = watches->context, .once = watches->once, .ticket = ticket};
    g_hash_table_replace(watches->by_path, ticket->path, watch);
    watch->thread = g_thread_new("watch", run, watch);
}

static void watch_free(Watch *watch)
{
    g_thread_join(watch->thread);
    ticket_free(watch->ticket);
    g_free(watch);
}

Watches *watches_resume(Context *context, bool once)
{
    Watches *watches = g_new(Watches, 1);
    *watches = (Watches){
        .context = context,
        .once = once,
        .by_path = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)watch_free),
    };
    g_autoptr(GDir) folder = g_dir_open(context->folder, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (!g_str_has_suffix(name, TICKET_SUFFIX))
            continue;
        g_autofree char *file = g_build_filename(context->folder, name, NULL);
        g_autoptr(GError) error = NULL;
        g_autoptr(Ticket) ticket = ticket_load(file, &error);
        if (!ticket)
            context_log_fault(context, "watch", NULL, error);
        else if (!g_hash_table_contains(watches->by_path, ticket->path))
            start(watches, g_steal_pointer(&ticket));
    }
    return watches;
}

void watches_free(Watches *watches)
{
    g_hash_table_unref(watches->by_path);
    g_free(watches);
}

static gboolean is_finished(void *path G_GNUC_UNUSED, void *item, void *data G_GNUC_UNUSED)
{
    const Watch *watch = item;
    return watch->has_ended && watch->ticket->stage == STAGE_DONE;
}

bool watches_has(Watches *watches, const char *path)
{
    g_hash_table_foreach_remove(watches->by_path, is_finished, NULL);
    return g_hash_table_contains(watches->by_path, path);
}

bool watches_add(Watches *watches, const char *path, int64_t attempt, const char *tested_hash,
                 GError **error)
{
    g_autoptr(Ticket) ticket = ticket_new(path, attempt);
    ticket->candidate_hash = g_strdup(tested_hash);
    if (!ticket_save(ticket, watches->context->folder, error))
        return false;
    start(watches, g_steal_pointer(&ticket));
    return true;
}
