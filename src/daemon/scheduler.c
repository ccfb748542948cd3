#include "daemon/scheduler.h"

#include "base/clock.h"
#include "daemon/decide/round.h"
#include "daemon/decide/workspace.h"

#include <malloc.h>

/* So that a reload which shortens the round takes effect soon. */
#define LONGEST_SLEEP 1.0

struct Scheduler {
    Context *context;
    Watches *watches;
    GHashTable *inspections;
    Store *store; /* NULL until it is needed, and after a fault */
    GThread *thread;
};

bool scheduler_round(Scheduler *scheduler, GError **error)
{
    Context *context = scheduler->context;
    g_autoptr(Config) config = context_config(context);
    Round round = {
        .context = context,
        .config = config,
        .store = context_store(context, &scheduler->store, error),
        .watches = scheduler->watches,
        .inspections = scheduler->inspections,
    };
    bool is_done = round.store && round_run(&round, error);
    if (!is_done)
        g_clear_pointer(&scheduler->store, store_free);
    /* A merged profile can be large, and the next may be days away. */
    malloc_trim(0);
    return is_done;
}

static double seconds_until_round(Context *context, double last)
{
    g_autoptr(Config) config = context_config(context);
    return last + config->round - monotonic_seconds();
}

static void *run(void *data)
{
    Scheduler *scheduler = data;
    Context *context = scheduler->context;
    for (double last = monotonic_seconds();;) {
        double left = seconds_until_round(context, last);
        if (!context_sleep(context, MIN(left, LONGEST_SLEEP)))
            return NULL;
        if (left > 0)
            continue;
        g_autoptr(GError) error = NULL;
        if (!context->is_paused && !scheduler_round(scheduler, &error))
            context_log_fault(context, "decide", NULL, error);
        last = monotonic_seconds();
    }
}

Scheduler *scheduler_start(Context *context, bool once)
{
    workspace_clear_leftovers(context->folder);
    Scheduler *scheduler = g_new(Scheduler, 1);
    *scheduler = (Scheduler){
        .context = context,
        .watches = watches_resume(context, once),
        .inspections = inspections_new(),
    };
    if (!once)
        scheduler->thread = g_thread_new("scheduler", run, scheduler);
    return scheduler;
}

void scheduler_free(Scheduler *scheduler)
{
    if (scheduler->thread)
        g_thread_join(scheduler->thread);
    watches_free(scheduler->watches);
    g_hash_table_unref(scheduler->inspections);
    g_clear_pointer(&scheduler->store, store_free);
    g_free(scheduler);
}
