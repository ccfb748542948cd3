#include "daemon/fleet/work.h"

#include "base/clock.h"
#include "daemon/decide/earlier_build.h"
#include "daemon/decide/workspace.h"
#include "optimize/enough.h"
#include "profile/merge.h"
#include "store/history.h"
#include "symbols/elf_file.h"

#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>

enum { RENEWALS_PER_LEASE = 4, RETRY_SECONDS = 1 };

/* A job that no worker can do is tried ever more rarely: after this share of its age. */
#define BACK_OFF 0.1

typedef struct {
    Context *context;
    Config *config;
    Store *store;
    const FleetJob *job;
    GAsyncQueue *finished; /* gets an item when the lease is not needed any more */

    Target *target; /* this machine's copy of the binary */
    Profile *profile;
    Workspace *workspace;
    Optimization *optimization;
} Work;

static void work_clear(Work *work)
{
    g_clear_pointer(&work->optimization, optimization_free);
    g_clear_pointer(&work->workspace, workspace_free);
    g_clear_pointer(&work->profile, profile_free);
    g_clear_pointer(&work->target, target_free);
    g_async_queue_unref(work->finished);
    config_unref(work->config);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Work, work_clear)

static void *keep_lease(void *data)
{
    const Work *work = data;
    double lease = work->config->lease;
    g_autoptr(Store) store = NULL;
    while (
        !g_async_queue_timeout_pop(work->finished, lease * G_USEC_PER_SEC / RENEWALS_PER_LEASE)) {
        if (context_store(work->context, &store, NULL))
            store_renew_job(store, work->job, lease, NULL);
    }
    return NULL;
}

static void try_copy(Work *work, const char *found)
{
    g_autofree char *path = realpath(found, NULL);
    if (!path || !config_rule(work->config, path) || !config_trust(path, NULL))
        return;
    g_autoptr(Target) target = target_open(path, &work->context->monitor, NULL);
    g_autofree char *hash = target ? target_original_hash(target, NULL) : NULL;
    if (g_strcmp0(hash, work->job->original_hash) == 0)
        work->target = g_steal_pointer(&target);
}

/* A worker runs what it optimizes and may publish, so it takes no program from a host. */
static bool find_own_copy(Work *work, GError **error)
{
    try_copy(work, work->job->path);
    const GPtrArray *rules = work->config->rules;
    for (guint i = 0; i < rules->len && !work->target; i++) {
        glob_t found = {0};
        glob(((const BinaryRule *)rules->pdata[i])->pattern, GLOB_NOCHECK, NULL, &found);
        for (size_t match = 0; match < found.gl_pathc && !work->target; match++)
            try_copy(work, found.gl_pathv[match]);
        globfree(&found);
    }
    return work->target ||
           fail(error, ERROR_NOT_FOUND,
                "this build is in no [binary] section of the worker; install it there");
}

/* Once a candidate is deployed, the samples are of that, and it is the one to beat. */
static bool fetch_profiled_candidate(Work *work, GError **error)
{
    AttemptQuery query = {
        .original_hash = work->job->original_hash,
        .candidate_build_id = work->job->build_id,
    };
    g_autoptr(GPtrArray) attempts = store_find_attempts(work->store, &query, error);
    target_set_deployed(work->target, NULL, false);
    for (guint i = 0; attempts && i < attempts->len; i++) {
        const Attempt *attempt = attempts->pdata[i];
        if (attempt->candidate_hash) {
            g_autofree char *deployed = scratch_path(work->workspace->scratch, "deployed");
            target_set_deployed(work->target, deployed, attempt_was_never_checked(attempt));
            return store_fetch_file(work->store, attempt->candidate_hash, deployed, 0600, error);
        }
    }
    return attempts != NULL;
}

static bool borrow_if_thin(Work *work, ElfFile *file, const HistoryQuery *recent, GError **error)
{
    uint64_t wanted = work->config->min_branches;
    bool is_enough = wanted == COUNT_NOT_SET
                         ? profile_sufficiency(work->profile, file, BY_BRANCHES).progress >= 1
                         : bolt_coverage(work->profile, file).branches >= wanted;
    g_autoptr(Profile) earlier = NULL;
    if (!is_enough &&
        !earlier_build_load(work->store, work->config, recent, work->job->path,
                            elf_file_identity(file), &work->context->monitor, &earlier, error))
        return false;
    if (earlier) {
        profile_merge(work->profile, earlier, NULL);
        monitor_note(&work->context->monitor,
                     "its profile is thin, so that of the build before it is added");
    }
    return true;
}

static bool load_profile(Work *work, GError **error)
{
    g_autoptr(ElfFile) file = elf_file_open(work->target->original, error);
    if (!file || !fetch_profiled_candidate(work, error))
        return false;
    const char *build_id = work->target->deployed ? work->job->build_id : elf_file_identity(file);
    HistoryQuery recent = config_recent_windows(work->config);
    work->profile =
        history_load_build(work->store, &recent, build_id, &work->context->monitor, error);
    if (!work->profile)
        return false;
    if (work->profile->samples->len == 0)
        return fail(error, ERROR_NOT_FOUND, "no host has run this build lately");
    return work->target->deployed || borrow_if_thin(work, file, &recent, error);
}

static bool make_candidate(Work *work, GError **error)
{
    Context *context = work->context;
    if (!find_own_copy(work, error))
        return false;
    work->workspace =
        workspace_new(work->config, work->target->path, context->folder, &context->monitor, error);
    if (!work->workspace || !load_profile(work, error))
        return false;
    context_log(context, LOG_INFO, "optimizing", work->target->path, "job %" PRId64 ", for %s%s",
                work->job->id, work->job->requested_by,
                work->job->takeovers ? ", taken over from another worker" : "");
    work->workspace->options.profile = work->profile;
    work->workspace->options.builds.store = work->store;
    const Target *target = work->target;
    work->optimization = optimize(&work->workspace->options, &target, 1, error);
    return work->optimization != NULL;
}

static bool publish(const Work *work, GError **error)
{
    const BinaryResult *result = &work->optimization->results[0];
    Attempt attempt = result->attempt;
    attempt.host = work->config->host;
    attempt.by_daemon = true;
    g_autofree char *hash =
        result->candidate ? store_put_file(work->store, result->candidate, error) : NULL;
    if ((result->candidate && !hash) || !optimization_store_original(result, work->store, error))
        return false;
    if (g_strcmp0(hash, attempt.candidate_hash) != 0 ||
        (hash && !g_str_equal(attempt.original_hash, work->job->original_hash)))
        return fail(error, ERROR_CORRUPT, "%s or its candidate changed meanwhile",
                    work->target->path);
    return store_finish_job(work->store, work->job, &attempt, (int64_t)work->config->canaries,
                            error);
}

/* A result that took minutes is worth waiting for the store. */
static bool publish_patiently(const Work *work, GError **error)
{
    for (;;) {
        g_autoptr(GError) cause = NULL;
        if (publish(work, &cause))
            return true;
        if (!error_is(cause, ERROR_FAILED) || !context_sleep(work->context, RETRY_SECONDS)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        context_log_fault(work->context, "store", work->target->path, cause);
    }
}

static bool give_back(const Work *work, const GError *cause, GError **error)
{
    const FleetJob *job = work->job;
    bool is_stopping = !monitor_keep_going(&work->context->monitor, NULL);
    /* The time of the request is by a host's clock, which may be years out. */
    double rest = MIN(seconds_away(job->requested_ns) * BACK_OFF, work->config->retry_after);
    double delay = is_stopping ? 0 : MAX(work->config->round, rest);
    if (!is_stopping)
        context_log_fault(work->context, "job", job->path, cause);
    g_autofree char *reason = g_strdup_printf("%s: %s", job->worker, cause->message);
    return (error_is(cause, ERROR_CANCELLED) && !is_stopping) ||
           store_release_job(work->store, job, delay, reason, error);
}

bool work_on_job(Context *context, Store *store, const FleetJob *job, GError **error)
{
    g_auto(Work) work = {context, context_config(context), store, job, g_async_queue_new()};
    GThread *renewer = g_thread_new("lease", keep_lease, &work);
    g_autoptr(GError) cause = NULL;
    bool is_done = make_candidate(&work, &cause) && publish_patiently(&work, &cause);
    g_async_queue_push(work.finished, &work);
    g_thread_join(renewer);
    if (!is_done)
        return give_back(&work, cause, error);
    const Attempt *attempt = &work.optimization->results[0].attempt;
    context_log(context, LOG_INFO, attempt->verdict, attempt->path, "%s", attempt->reason);
    return true;
}
