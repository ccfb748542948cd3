#include "deploy/deploy.h"

#include "base/clock.h"
#include "deploy/swap.h"

#include <sys/stat.h>

/* An installed file, with its record, under the journal's lock. */
typedef struct {
    Journal *journal;
    PathRecord *record;
    Installed *installed;
    char *hash;
    const Deployment *active; /* NULL when the file is not one of ours */
} Held;

static void held_clear(Held *held)
{
    g_clear_pointer(&held->installed, installed_free);
    g_clear_pointer(&held->journal, journal_free);
    g_free(held->hash);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Held, held_clear)

static Deployment *deployment_copy(const Deployment *from)
{
    Deployment *copy = g_memdup2(from, sizeof *from);
    copy->path = g_strdup(from->path);
    copy->original = g_strdup(from->original);
    copy->original_hash = g_strdup(from->original_hash);
    copy->deployed_hash = g_strdup(from->deployed_hash);
    copy->evidence.profile = g_strdup(from->evidence.profile);
    copy->evidence.tested = g_strdup(from->evidence.tested);
    return copy;
}

void deployment_free(Deployment *deployment)
{
    g_free(deployment->path);
    g_free(deployment->original);
    g_free(deployment->original_hash);
    g_free(deployment->deployed_hash);
    g_free(deployment->evidence.profile);
    g_free(deployment->evidence.tested);
    g_free(deployment);
}

char *deploy_state_directory(void)
{
    const char *chosen = g_getenv("PERFSMITH_STATE");
    if (chosen && *chosen)
        return g_strdup(chosen);
    if (geteuid() == 0)
        return g_strdup("/var/lib/perfsmith/state");
    return g_build_filename(g_get_user_state_dir(), "perfsmith", NULL);
}

static Journal *open_and_recover(const char *state, bool create, const Monitor *monitor,
                                 GError **error)
{
    Journal *journal = journal_open(state, create, monitor, error);
    for (guint i = 0; journal && i < journal->records->len; i++) {
        g_autoptr(GError) cause = NULL;
        if (!swap_recover(journal, journal->records->pdata[i], monitor, &cause))
            monitor_warn(monitor, "%s", cause->message);
    }
    return journal;
}

static const Deployment *find_by_hash(const PathRecord *record, const char *hash)
{
    for (guint i = 0; i < record->deployments->len; i++) {
        const Deployment *deployment = record->deployments->pdata[i];
        if (g_str_equal(deployment->deployed_hash, hash))
            return deployment;
    }
    return NULL;
}

static bool hold_record(Held *held, const char *state, const char *path, bool create,
                        const Monitor *monitor, GError **error)
{
    g_autofree char *resolved = installed_resolve(path);
    held->journal = open_and_recover(state, create, monitor, error);
    held->record = held->journal ? journal_record(held->journal, resolved, error) : NULL;
    return held->record != NULL;
}

static bool hold_file(Held *held, GError **error)
{
    const char *path = held->record->path;
    held->installed = installed_open(path, error);
    if (held->installed && !g_str_equal(held->installed->path, path))
        return fail(error, ERROR_FAILED, "%s has become a symlink", path);
    held->hash = held->installed ? file_hash_fd(held->installed->fd, path, error) : NULL;
    held->active = held->hash ? find_by_hash(held->record, held->hash) : NULL;
    return held->hash != NULL;
}

static bool may_exchange(const Held *held, Successor successor, GError **error)
{
    if (held->record->pending.spare_name)
        return fail(error, ERROR_FAILED, "an earlier change of %s cannot be finished yet",
                    held->record->path);
    return installed_is_replaceable(held->installed, successor, error);
}

bool deploy_check(const char *path, GError **error)
{
    g_autoptr(Installed) installed = installed_open(path, error);
    return installed && installed_is_replaceable(installed, BY_CANDIDATE, error);
}

static bool fail_as_damaged(const Deployment *deployment, GError **error)
{
    return fail(error, ERROR_CORRUPT, "the kept original of %s, %s, is damaged; reinstall the file",
                deployment->path, deployment->original);
}

static bool secure_original(const Held *held, GError **error)
{
    if (held->active) {
        g_autofree char *kept = file_hash(held->active->original, NULL);
        return g_strcmp0(kept, held->active->original_hash) == 0 ||
               fail_as_damaged(held->active, error);
    }
    if (journal_keep_original(held->journal, held->installed->fd, held->hash, error))
        return true;
    g_prefix_error(error, "cannot keep the original of %s: ", held->record->path);
    return false;
}

static bool add_deployment(Held *held, char *deployed_hash, const DeployEvidence *evidence,
                           GError **error)
{
    struct stat status;
    if (fstat(held->installed->fd, &status) < 0)
        return fail_errno(error, "cannot examine %s", held->record->path);
    int64_t mtime = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
    const Deployment deployment = {
        .path = held->record->path,
        .original_hash = held->active ? held->active->original_hash : held->hash,
        .original_mtime = held->active ? held->active->original_mtime : mtime,
        .deployed_hash = deployed_hash,
        .time = g_get_real_time() / G_USEC_PER_SEC,
        .evidence = *evidence,
    };
    g_ptr_array_insert(held->record->deployments, 0, deployment_copy(&deployment));
    return true;
}

bool deploy_file(const char *state, const DeployRequest *request, const Monitor *monitor,
                 GError **error)
{
    g_auto(Held) held = {0};
    if (!hold_record(&held, state, request->path, true, monitor, error) ||
        !hold_file(&held, error) || !may_exchange(&held, BY_CANDIDATE, error))
        return false;
    const char *path = held.record->path;
    const char *original_hash = held.active ? held.active->original_hash : held.hash;
    if (request->original_hash && !g_str_equal(request->original_hash, original_hash))
        return fail(error, ERROR_FAILED,
                    "%s is not the file that the candidate was made from; optimize it again", path);

    g_autofree char *hash = NULL;
    AUTO_FD int staged = swap_stage(held.installed, request->candidate, NULL, &hash, error);
    if (staged < 0 || !installed_accepts(held.installed, staged, request->candidate, error))
        return false;
    if (request->candidate_hash && !g_str_equal(request->candidate_hash, hash))
        return fail(error, ERROR_CORRUPT, "%s is not the candidate that was tested",
                    request->candidate);
    if (g_str_equal(hash, original_hash))
        return fail(error, ERROR_FAILED, "%s is the same as the original of %s%s",
                    request->candidate, path, held.active ? "; use perfsmith rollback" : "");
    if (g_str_equal(hash, held.hash))
        return true;

    return monitor_keep_going(monitor, error) && secure_original(&held, error) &&
           add_deployment(&held, hash, &request->evidence, error) &&
           swap_announce(held.journal, held.record, held.hash, hash, false, error) &&
           swap_perform(held.journal, held.record, held.installed, staged, monitor, error);
}

/* The deployment that was made last, unless it has been rolled back. */
static const Deployment *latest(const PathRecord *record)
{
    return record->deployments->len > 0 && !record->rolled_back ? record->deployments->pdata[0]
                                                                : NULL;
}

static bool fail_as_not_deployed(const Held *held, GError **error)
{
    return fail(error, ERROR_NOT_FOUND, "nothing is deployed at %s, according to %s",
                held->record->path, held->journal->directory);
}

static bool explain_no_rollback(const Held *held, GError **error)
{
    const Deployment *last = latest(held->record);
    if (!last)
        return fail_as_not_deployed(held, error);
    return fail(error, ERROR_FAILED,
                "%s has been %s since it was deployed, and is left as it is; the earlier original "
                "is %s, and `perfsmith rollback --forget` drops it",
                last->path, held->hash ? "replaced" : "removed", last->original);
}

/* Holds the path's file, which must be one of ours. */
static bool hold_deployed_file(Held *held, const char *deployed_hash, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!hold_file(held, &cause) && !error_is(cause, ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    if (!held->active)
        return explain_no_rollback(held, error);
    if (deployed_hash && !g_str_equal(deployed_hash, held->hash))
        return fail(error, ERROR_NOT_FOUND, "another candidate has been deployed at %s since",
                    held->record->path);
    return true;
}

static bool restore(const Held *held, const Monitor *monitor, GError **error)
{
    const Deployment *active = held->active;
    g_autofree char *hash = NULL;
    AUTO_FD int staged =
        swap_stage(held->installed, active->original, &active->original_mtime, &hash, error);
    if (staged < 0)
        return false;
    if (!g_str_equal(hash, active->original_hash))
        return fail_as_damaged(active, error);
    return swap_announce(held->journal, held->record, held->hash, hash, true, error) &&
           swap_perform(held->journal, held->record, held->installed, staged, monitor, error);
}

Deployment *deploy_rollback(const char *state, const char *path, const char *deployed_hash,
                            const Monitor *monitor, GError **error)
{
    g_auto(Held) held = {0};
    if (!hold_record(&held, state, path, false, monitor, error) ||
        !hold_deployed_file(&held, deployed_hash, error) ||
        !may_exchange(&held, BY_ORIGINAL, error))
        return NULL;
    g_autoptr(Deployment) undone = deployment_copy(held.active);
    return restore(&held, monitor, error) ? g_steal_pointer(&undone) : NULL;
}

/* What the record has to say about the file that is there now; NULL when nothing. */
static Deployment *describe(const PathRecord *record)
{
    if (record->deployments->len == 0)
        return NULL;
    g_autoptr(GError) cause = NULL;
    g_autofree char *hash = file_hash(record->path, &cause);
    const Deployment *active = hash ? find_by_hash(record, hash) : NULL;
    if (!active && !latest(record))
        return NULL;
    Deployment *deployment = deployment_copy(active ? active : latest(record));
    if (active)
        deployment->state = DEPLOYMENT_ACTIVE;
    else if (hash || error_is(cause, ERROR_UNSUPPORTED))
        deployment->state = DEPLOYMENT_REPLACED;
    else if (error_is(cause, ERROR_NOT_FOUND))
        deployment->state = DEPLOYMENT_MISSING;
    else
        deployment->state = DEPLOYMENT_UNREADABLE;
    return deployment;
}

bool deploy_forget(const char *state, const char *path, const Monitor *monitor, GError **error)
{
    g_auto(Held) held = {0};
    if (!hold_record(&held, state, path, false, monitor, error))
        return false;
    if (held.record->deployments->len == 0)
        return fail_as_not_deployed(&held, error);
    g_autoptr(Deployment) now = describe(held.record);
    if (now && (now->state == DEPLOYMENT_ACTIVE || now->state == DEPLOYMENT_UNREADABLE))
        return fail(error, ERROR_FAILED, "%s may still need its original; roll it back instead",
                    now->path);

    g_autoptr(GPtrArray) ended = held.record->deployments;
    held.record->deployments = g_ptr_array_new();
    if (!journal_save(held.journal, held.record, error))
        return false;
    for (guint i = 0; i < ended->len; i++)
        journal_release_original(held.journal, ((Deployment *)ended->pdata[i])->original_hash);
    return true;
}

bool deploy_find_latest(const char *state, const char *path, const Monitor *monitor,
                        Deployment **deployment, GError **error)
{
    g_auto(Held) held = {0};
    bool is_held = hold_record(&held, state, path, false, monitor, error);
    *deployment = is_held ? describe(held.record) : NULL;
    return is_held;
}

bool deploy_find(const char *state, const char *path, const Monitor *monitor,
                 Deployment **deployment, GError **error)
{
    if (!deploy_find_latest(state, path, monitor, deployment, error))
        return false;
    if (*deployment && (*deployment)->state != DEPLOYMENT_ACTIVE)
        g_clear_pointer(deployment, deployment_free);
    return true;
}

GPtrArray *deploy_list(const char *state, const Monitor *monitor, GError **error)
{
    g_autoptr(Journal) journal = open_and_recover(state, false, monitor, error);
    if (!journal)
        return NULL;
    GPtrArray *deployments = g_ptr_array_new_with_free_func((GDestroyNotify)deployment_free);
    for (guint i = 0; i < journal->records->len; i++) {
        Deployment *deployment = describe(journal->records->pdata[i]);
        if (deployment)
            g_ptr_array_add(deployments, deployment);
    }
    return deployments;
}
