#include "daemon/fleet/work.h"

#include "base/clock.h"
#include "daemon/decide/workspace.h"
#include "deploy/deploy.h"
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

    char *path; /* of this machine's copy of the binary */
    char *original;
    char *optimized;
    Profile *profile;
    Workspace *workspace;
    Outcome *outcome;
} Work;

static void work_clear(Work *work)
{
    g_clear_pointer(&work->outcome, outcome_free);
    g_clear_pointer(&work->workspace, workspace_free);
    g_clear_pointer(&work->profile, profile_free);
    g_free(work->path);
    g_free(work->original);
    g_free(work->optimized);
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
    g_autoptr(Deployment) deployment = NULL;
    if (!path || !config_rule(work->config, path) || !config_trust(path, NULL) ||
        !deploy_find(NULL, path, &work->context->monitor, &deployment, NULL))
        return;
    g_autofree char *hash =
        deployment ? g_strdup(deployment->original_hash) : file_hash(path, NULL);
    if (g_strcmp0(hash, work->job->original_hash) != 0)
        return;
    work->original = g_strdup(deployment ? deployment->original : path);
    work->path = g_steal_pointer(&path);
}

/* A worker runs what it optimizes and may publish, so it takes no program from a host. */
static bool find_own_copy(Work *work, GError **error)
{
    try_copy(work, work->job->path);
    const GPtrArray *rules = work->config->rules;
    for (guint i = 0; i < rules->len && !work->path; i++) {
        glob_t found = {0};
        glob(((const BinaryRule *)rules->pdata[i])->pattern, GLOB_NOCHECK, NULL, &found);
        for (size_t match = 0; match < found.gl_pathc && !work->path; match++)
            try_copy(work, found.gl_pathv[match]);
        globfree(&found);
    }
    return work->path ||
           fail(error, ERROR_NOT_FOUND,
                "this build is in no [binary] section of the worker; install it there");
}

/* Once a candidate is deployed, the samples are of that, and BOLT's notes in it lead back. */
static bool fetch_profiled_candidate(Work *work, GError **error)
{
    AttemptQuery query = {
        .original_hash = work->job->original_hash,
        .candidate_build_id = work->job->build_id,
    };
    g_autoptr(GPtrArray) attempts = store_find_attempts(work->store, &query, error);
    for (guint i = 0; attempts && i < attempts->len; i++) {
        const char *hash = ((const Attempt *)attempts->pdata[i])->candidate_hash;
        if (hash) {
            work->optimized = scratch_path(work->workspace->scratch, "optimized");
            return store_fetch_file(work->store, hash, work->optimized, 0600, error);
        }
    }
    return attempts != NULL;
}

static bool load_profile(Work *work, GError **error)
{
    g_autoptr(ElfFile) file = elf_file_open(work->original, error);
    if (!file || !fetch_profiled_candidate(work, error))
        return false;
    const char *build_id = work->optimized ? work->job->build_id : elf_file_identity(file);
    HistoryQuery recent = config_recent_windows(work->config);
    work->profile =
        history_load_build(work->store, &recent, build_id, &work->context->monitor, error);
    return work->profile && (work->profile->samples->len > 0 ||
                             fail(error, ERROR_NOT_FOUND, "no host has run this build lately"));
}

static bool optimize(Work *work, GError **error)
{
    Context *context = work->context;
    if (!find_own_copy(work, error))
        return false;
    work->workspace =
        workspace_new(work->config, work->path, context->folder, &context->monitor, error);
    if (!work->workspace || !load_profile(work, error))
        return false;
    context_log(context, LOG_INFO, "optimizing", work->path, "job %" PRId64 ", for %s%s",
                work->job->id, work->job->requested_by,
                work->job->takeovers ? ", taken over from another worker" : "");
    OptimizeOptions *options = &work->workspace->options;
    options->profile = work->profile;
    options->original = g_str_equal(work->original, work->path) ? NULL : work->original;
    options->optimized = work->optimized;
    work->outcome = optimize_binary(options, error);
    return work->outcome != NULL;
}

static bool publish(const Work *work, GError **error)
{
    const Outcome *outcome = work->outcome;
    Attempt attempt = outcome->attempt;
    attempt.host = work->config->host;
    attempt.by_daemon = true;
    attempt.verdict = verdict_name(outcome->verdict);
    g_autofree char *hash =
        outcome->candidate ? store_put_file(work->store, outcome->candidate, error) : NULL;
    if (outcome->candidate && !hash)
        return false;
    if (g_strcmp0(hash, attempt.candidate_hash) != 0 ||
        (hash && !g_str_equal(attempt.original_hash, work->job->original_hash)))
        return fail(error, ERROR_CORRUPT, "%s or its candidate changed meanwhile", work->path);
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
        context_log_fault(work->context, "store", work->path, cause);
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
    bool is_done = optimize(&work, &cause) && publish_patiently(&work, &cause);
    g_async_queue_push(work.finished, &work);
    g_thread_join(renewer);
    if (!is_done)
        return give_back(&work, cause, error);
    context_log(context, LOG_INFO, verdict_name(work.outcome->verdict), work.path, "%s",
                work.outcome->attempt.reason);
    return true;
}
