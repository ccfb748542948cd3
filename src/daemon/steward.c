#include "daemon/steward.h"

#include "base/clock.h"
#include "daemon/decide/round.h"
#include "daemon/decide/workspace.h"

#include <malloc.h>

/* So that a reload which shortens the round takes effect soon. */
#define LONGEST_SLEEP 1.0

struct Steward {
    Context *context;
    Watches *watches;
    GHashTable *inspections;
    Store *store; /* NULL until it is needed, and after a fault */
    GThread *thread;
};

bool steward_round(Steward *steward, GError **error)
{
    Context *context = steward->context;
    g_autoptr(Config) config = context_config(context);
    Round round = {
        .context = context,
        .config = config,
        .store = context_store(context, &steward->store, error),
        .watches = steward->watches,
        .inspections = steward->inspections,
    };
    bool is_done = round.store && round_run(&round, error);
    if (!is_done)
        g_clear_pointer(&steward->store, store_free);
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
    Steward *steward = data;
    Context *context = steward->context;
    for (double last = monotonic_seconds();;) {
        double left = seconds_until_round(context, last);
        if (!context_sleep(context, MIN(left, LONGEST_SLEEP)))
            return NULL;
        if (left > 0)
            continue;
        g_autoptr(GError) error = NULL;
        if (!context->is_paused && !steward_round(steward, &error))
            context_trouble(context, "decide", NULL, error);
        last = monotonic_seconds();
    }
}

Steward *steward_start(Context *context, bool once)
{
    workspace_clear_leftovers(context->folder);
    Steward *steward = g_new(Steward, 1);
    *steward = (Steward){
        .context = context,
        .watches = watches_resume(context, once),
        .inspections = inspections_new(),
    };
    if (!once)
        steward->thread = g_thread_new("steward", run, steward);
    return steward;
}

void steward_free(Steward *steward)
{
    if (steward->thread)
        g_thread_join(steward->thread);
    watches_free(steward->watches);
    g_hash_table_unref(steward->inspections);
    g_clear_pointer(&steward->store, store_free);
    g_free(steward);
}
