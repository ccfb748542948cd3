#include "deploy/stored.h"

#include "base/file.h"
#include "store/deployment_log.h"

#include <math.h>

DeployEvidence deploy_evidence_of(const Attempt *attempt)
{
    return (DeployEvidence){
        .attempt = attempt->id,
        .measured = !isnan(attempt->speedup),
        .speedup = attempt->speedup,
        .speedup_low = attempt->speedup_low,
        .speedup_high = attempt->speedup_high,
        .profile = (char *)attempt->profile_source,
        .tested = (char *)attempt->reason,
    };
}

char *deploy_original_hash(const char *state, const char *path, const Monitor *monitor,
                           GError **error)
{
    g_autoptr(Deployment) deployment = NULL;
    if (!deploy_find(state, path, monitor, &deployment, error))
        return NULL;
    return deployment ? g_strdup(deployment->original_hash) : file_hash(path, error);
}

bool deploy_attempt(const char *state, Store *store, const Attempt *attempt, const char *path,
                    const Monitor *monitor, GError **error)
{
    g_autofree char *bar = NULL;
    if (!store_find_bar(store, attempt->candidate_hash, &bar, error))
        return false;
    if (bar)
        return fail(error, ERROR_DENIED, "the candidate for %s is barred: %s", path, bar);
    g_autoptr(Scratch) scratch = scratch_new(NULL, error);
    if (!scratch)
        return false;
    g_autofree char *candidate = scratch_path(scratch, "candidate");
    const DeployRequest request = {
        .path = path,
        .candidate = candidate,
        .original_hash = attempt->original_hash,
        .candidate_hash = attempt->candidate_hash,
        .evidence = deploy_evidence_of(attempt),
    };
    return store_fetch_file(store, attempt->candidate_hash, candidate, 0600, error) &&
           deploy_file(state, &request, monitor, error);
}

/* Whoever can write the store can write any uid into it, so its folder is checked too. */
static bool root_may_take(const Store *store, const Attempt *attempt, GError **error)
{
    const char *directory = store_directory(store);
    if (geteuid() != 0 || !directory)
        return true;
    bool allowed = attempt->uid == 0
                       ? store_trust_directory(directory, error)
                       : fail(error, ERROR_DENIED, "user %" G_GINT64_FORMAT " made the candidate",
                              attempt->uid);
    if (!allowed)
        g_prefix_error(error, "root takes another user's candidate only through --candidate: ");
    return allowed;
}

static bool explain_no_candidate(const Store *store, const char *path, const GPtrArray *attempts,
                                 const char *bar, GError **error)
{
    if (bar)
        return fail(error, ERROR_DENIED, "the candidate for %s is barred: %s", path, bar);
    if (attempts->len == 0)
        return fail(error, ERROR_NOT_FOUND,
                    "%s has no candidate made from this build of %s; run perfsmith optimize, "
                    "or name one with --candidate",
                    store_name(store), path);
    const Attempt *last = attempts->pdata[0];
    return fail(error, ERROR_NOT_FOUND,
                "no candidate for %s was accepted (the last is %s: %s); --attempt or --candidate "
                "names another",
                path, last->verdict, last->reason ? last->reason : "no reason is known");
}

bool deploy_newest(const char *state, Store *store, const char *path, const Monitor *monitor,
                   GError **error)
{
    g_autofree char *original = deploy_original_hash(state, path, monitor, error);
    if (!original)
        return false;
    g_autoptr(GPtrArray) attempts =
        store_find_attempts(store, &(AttemptQuery){.original_hash = original}, error);
    if (!attempts)
        return false;
    g_autofree char *bar = NULL;
    for (guint i = 0; i < attempts->len; i++) {
        const Attempt *attempt = attempts->pdata[i];
        if (g_strcmp0(attempt->verdict, "accepted") != 0 || !attempt->candidate_hash)
            continue;
        g_clear_pointer(&bar, g_free);
        if (!store_find_bar(store, attempt->candidate_hash, &bar, error))
            return false;
        if (!bar)
            return root_may_take(store, attempt, error) &&
                   deploy_attempt(state, store, attempt, path, monitor, error);
    }
    return explain_no_candidate(store, path, attempts, bar, error);
}

static void warn_of_record(Store *store, const Attempt *attempt, const Monitor *monitor)
{
    g_autofree char *bar = NULL;
    if (store_find_bar(store, attempt->candidate_hash, &bar, NULL) && bar)
        monitor_warn(monitor, "this candidate is barred: %s", bar);
    if (g_strcmp0(attempt->verdict, "accepted") != 0)
        monitor_warn(monitor, "this candidate's verdict is %s", attempt->verdict);
}

bool deploy_chosen(const char *state, Store *store, const char *path, int64_t id,
                   const Monitor *monitor, GError **error)
{
    g_autoptr(Attempt) attempt = store_get_attempt(store, id, error);
    if (!attempt)
        return false;
    bool is_fit = g_strcmp0(attempt->verdict, "accepted") == 0 ||
                  g_strcmp0(attempt->verdict, "unverified") == 0 ||
                  g_strcmp0(attempt->verdict, "undecided") == 0;
    if (!is_fit || !attempt->candidate_hash || !attempt->original_hash)
        return fail(error, ERROR_DENIED, "that attempt is %s: %s", attempt->verdict,
                    attempt->reason);
    warn_of_record(store, attempt, monitor);
    return root_may_take(store, attempt, error) &&
           deploy_attempt(state, store, attempt, path, monitor, error);
}

bool deploy_named(const char *state, Store *store, const char *path, const char *candidate,
                  const Monitor *monitor, GError **error)
{
    g_autofree char *hash = file_hash(candidate, error);
    if (!hash)
        return false;
    DeployRequest request = {
        .path = path,
        .candidate = candidate,
        .candidate_hash = hash,
        .evidence.tested = "named with --candidate; no test is on record",
    };
    const AttemptQuery query = {.candidate_hash = hash, .limit = 1};
    g_autoptr(GPtrArray) attempts = store ? store_find_attempts(store, &query, NULL) : NULL;
    if (attempts && attempts->len > 0) {
        const Attempt *attempt = attempts->pdata[0];
        request.original_hash = attempt->original_hash;
        request.evidence = deploy_evidence_of(attempt);
        warn_of_record(store, attempt, monitor);
    }
    return deploy_file(state, &request, monitor, error);
}

bool deploy_log(Store *store, const Deployment *deployment, const char *action, const char *reason,
                GError **error)
{
    const DeploymentEvent event = {
        .path = deployment->path,
        .action = action,
        .attempt_id = deployment->evidence.attempt,
        .original_hash = deployment->original_hash,
        .candidate_hash = deployment->deployed_hash,
        .reason = reason,
    };
    return store_log_event(store, &event, error);
}
