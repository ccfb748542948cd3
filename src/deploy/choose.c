#include "deploy/choose.h"

#include "deploy/stored.h"
#include "store/deployment_log.h"

#include <unistd.h>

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

Attempt *deploy_choose_newest(const char *state, Store *store, const char *path,
                              const Monitor *monitor, GError **error)
{
    g_autofree char *original = deploy_original_hash(state, path, monitor, error);
    if (!original)
        return NULL;
    g_autoptr(GPtrArray) attempts =
        store_find_attempts(store, &(AttemptQuery){.original_hash = original}, error);
    if (!attempts)
        return NULL;
    g_autofree char *bar = NULL;
    for (guint i = 0; i < attempts->len; i++) {
        const Attempt *attempt = attempts->pdata[i];
        if (g_strcmp0(attempt->verdict, "accepted") != 0 || !attempt->candidate_hash)
            continue;
        g_clear_pointer(&bar, g_free);
        if (!store_find_bar(store, attempt->candidate_hash, &bar, error))
            return NULL;
        if (!bar)
            return root_may_take(store, attempt, error) ? g_ptr_array_steal_index(attempts, i)
                                                        : NULL;
    }
    explain_no_candidate(store, path, attempts, bar, error);
    return NULL;
}

Attempt *deploy_choose_by_id(Store *store, int64_t id, const Monitor *monitor, GError **error)
{
    g_autoptr(Attempt) attempt = store_get_attempt(store, id, error);
    if (!attempt)
        return NULL;
    bool is_fit = g_strcmp0(attempt->verdict, "accepted") == 0 ||
                  g_strcmp0(attempt->verdict, "unverified") == 0 ||
                  g_strcmp0(attempt->verdict, "undecided") == 0;
    if (!is_fit || !attempt->candidate_hash || !attempt->original_hash) {
        set_error(error, ERROR_DENIED, "that attempt is %s: %s", attempt->verdict, attempt->reason);
        return NULL;
    }
    deploy_warn_of_attempt(store, attempt, monitor);
    return root_may_take(store, attempt, error) ? g_steal_pointer(&attempt) : NULL;
}
