#include "daemon/fleet/worker.h"

#include "base/clock.h"
#include "daemon/decide/workspace.h"
#include "daemon/fleet/work.h"
#include "daemon/signals.h"

#include <fcntl.h>
#include <malloc.h>

#define LONGEST_IDLE_SECONDS 5.0
#define UPKEEP_SECONDS 2.0

/* Adding up the sizes reads a row for every window of the fleet. */
enum { UPKEEPS_PER_SIZE_CHECK = 30 };

/* Workers on one machine each take the first folder that no other holds. Returns its lock. */
static int take_folder(Context *context, GError **error)
{
    g_autofree char *state = g_path_get_dirname(context->folder);
    for (unsigned number = 1;; number++) {
        g_free(context->folder);
        context->folder = g_strdup_printf("%s/worker-%u", state, number);
        g_autofree char *path = g_build_filename(context->folder, "lock", NULL);
        if (g_mkdir_with_parents(context->folder, 0700) == 0 &&
            !config_trust(context->folder, error))
            return -1;
        AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (fd >= 0 && fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
            return g_steal_fd(&fd);
        if (fd < 0 || errno != EAGAIN) {
            set_error_from_errno(error, "cannot lock %s", path);
            return -1;
        }
    }
}

static bool tidy(Context *context, Store **store, bool checks_size, GError **error)
{
    g_autoptr(Config) config = context_config(context);
    Retention retention = config->retention;
    retention.max_bytes = checks_size ? config->fleet_max_bytes : 0;
    return context_store(context, store, error) &&
           store_upkeep(*store, &retention, clock_ns(CLOCK_REALTIME), &context->monitor, error);
}

/* In a thread of its own: reports are only fast while the minutes are rolled up as they pass. */
static void *keep_tidy(void *data)
{
    Context *context = data;
    g_autoptr(Store) store = NULL;
    for (unsigned count = 0; context_sleep(context, UPKEEP_SECONDS); count++) {
        g_autoptr(GError) error = NULL;
        if (!tidy(context, &store, count % UPKEEPS_PER_SIZE_CHECK == 0, &error))
            context_log_fault(context, "upkeep", NULL, error);
    }
    return NULL;
}

static bool work_off_queue(Context *context, Store **store, GError **error)
{
    while (monitor_keep_going(&context->monitor, error) && context_store(context, store, error)) {
        g_autoptr(Config) config = context_config(context);
        g_autofree char *name = g_strdup_printf("%s:%d", config->host, getpid());
        g_autofree FleetJob *job = NULL;
        if (!store_claim_job(*store, name, config->lease, &job, error))
            return false;
        if (!job)
            return true;
        if (!work_on_job(context, *store, job, error))
            return false;
        malloc_trim(0);
    }
    return false;
}

static bool serve(Context *context, GError **error)
{
    g_autoptr(Store) store = NULL;
    GThread *tidier = g_thread_new("upkeep", keep_tidy, context);
    bool is_fit = true;
    for (double idle = 0; is_fit && context_sleep(context, idle);) {
        g_autoptr(Config) config = context_config(context);
        idle = MIN(config->round, LONGEST_IDLE_SECONDS);
        g_autoptr(GError) cause = NULL;
        if (work_off_queue(context, &store, &cause) || error_is(cause, ERROR_CANCELLED))
            continue;
        /* The store may come back, but a wrong role or URL stays wrong. */
        is_fit = !error_is(cause, ERROR_DENIED) && !error_is(cause, ERROR_USAGE);
        if (is_fit)
            context_log_fault(context, "store", NULL, cause);
        else
            g_propagate_error(error, g_steal_pointer(&cause));
    }
    context_stop(context);
    g_thread_join(tidier);
    return is_fit;
}

static bool work_once(Context *context, GError **error)
{
    g_autoptr(Store) store = NULL;
    return work_off_queue(context, &store, error) && tidy(context, &store, true, error);
}

bool worker_run(const DaemonOptions *options, GError **error)
{
    g_autoptr(Signals) signals = signals_catch(error);
    g_autoptr(Config) config = signals ? config_load(options->config_path, error) : NULL;
    g_autoptr(Context) context =
        config ? context_new(config, options->store, options->log, error) : NULL;
    if (!context)
        return false;
    g_autofree char *store = store_printable_location(context->store);
    if (!store_location_is_fleet(context->store))
        return fail(error, ERROR_USAGE, "a worker needs a postgresql:// store, not %s", store);
    AUTO_FD int lock = take_folder(context, error);
    if (lock < 0)
        return false;
    workspace_clear_leftovers(context->folder);
    context_log(context, LOG_INFO, "started", NULL, "taking jobs from %s", store);
    signals_serve(signals, context);
    bool is_done = options->once ? work_once(context, error) : serve(context, error);
    signals_stop_serving(signals);
    if (is_done)
        context_log(context, LOG_INFO, "stopped", NULL, "the worker has ended");
    return is_done;
}
