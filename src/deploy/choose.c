#include "deploy/choose.h"

#include "deploy/installed.h"
#include "deploy/stored.h"
#include "store/deployment_log.h"

#include <unistd.h>

Choice *choice_new(const char *state, Store *store, bool takes_unchecked, const Monitor *monitor)
{
    Choice *choice = g_new(Choice, 1);
    *choice = (Choice){
        .state = state,
        .store = store,
        .takes_unchecked = takes_unchecked,
        .monitor = monitor,
        .attempts = g_ptr_array_new_with_free_func((GDestroyNotify)attempt_free),
        .paths = g_ptr_array_new_with_free_func(g_free),
    };
    return choice;
}

void choice_free(Choice *choice)
{
    g_ptr_array_unref(choice->attempts);
    g_ptr_array_unref(choice->paths);
    g_free(choice);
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

bool choose_require_checked(const Attempt *attempt, GError **error)
{
    if (!attempt_was_never_checked(attempt))
        return true;
    return fail(error, ERROR_DENIED,
                "the candidate of attempt %" G_GINT64_FORMAT " was never checked against its "
                "original; run perfsmith optimize again, or pass --unchecked",
                attempt->id);
}

/* Takes over the attempt, also when it fails. */
static bool choose(Choice *choice, Attempt *attempt, const char *path, GError **error)
{
    g_ptr_array_add(choice->attempts, attempt);
    g_ptr_array_add(choice->paths, installed_resolve(path));
    if (!root_may_take(choice->store, attempt, error) ||
        !(choice->takes_unchecked || choose_require_checked(attempt, error)))
        return false;
    deploy_warn_of_attempt(choice->store, attempt, choice->monitor);
    return true;
}

static bool is_accepted(const Attempt *attempt)
{
    return g_strcmp0(attempt->verdict, "accepted") == 0 && attempt->candidate_hash;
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

bool choose_newest(Choice *choice, const char *path, GError **error)
{
    g_autofree char *original = deploy_original_hash(choice->state, path, choice->monitor, error);
    if (!original)
        return false;
    g_autoptr(GPtrArray) attempts =
        store_find_attempts(choice->store, &(AttemptQuery){.original_hash = original}, error);
    if (!attempts)
        return false;
    g_autofree char *bar = NULL;
    for (guint i = 0; i < attempts->len; i++) {
        const Attempt *attempt = attempts->pdata[i];
        if (!is_accepted(attempt))
            continue;
        g_clear_pointer(&bar, g_free);
        if (!store_find_bar(choice->store, attempt->candidate_hash, &bar, error))
            return false;
        if (!bar)
            return choose(choice, g_ptr_array_steal_index(attempts, i), path, error);
    }
    return explain_no_candidate(choice->store, path, attempts, bar, error);
}

bool choose_by_id(Choice *choice, const char *path, int64_t id, GError **error)
{
    g_autoptr(Attempt) attempt = store_get_attempt(choice->store, id, error);
    if (!attempt)
        return false;
    bool is_fit = g_strcmp0(attempt->verdict, "accepted") == 0 ||
                  g_strcmp0(attempt->verdict, "unverified") == 0 ||
                  g_strcmp0(attempt->verdict, "undecided") == 0;
    if (!is_fit || !attempt->candidate_hash || !attempt->original_hash)
        return fail(error, ERROR_DENIED, "that attempt is %s: %s", attempt->verdict,
                    attempt->reason);
    return choose(choice, g_steal_pointer(&attempt), path, error);
}

static gboolean have_one_original(const void *a, const void *b)
{
    return g_strcmp0(((const Attempt *)a)->original_hash, ((const Attempt *)b)->original_hash) == 0;
}

static bool choose_rest_of_set(Choice *choice, const Attempt *chosen, const char *path,
                               GError **error)
{
    g_autoptr(GPtrArray) members =
        store_find_attempts(choice->store, &(AttemptQuery){.set_key = chosen->set_key}, error);
    while (members && members->len > 0) {
        g_autoptr(Attempt) member = g_ptr_array_steal_index(members, members->len - 1);
        if (!member->path ||
            g_ptr_array_find_with_equal_func(choice->attempts, member, have_one_original, NULL))
            continue;
        /* Where one file of a set is deployed somewhere else, so are the others. */
        g_autofree char *tested_at = chosen->path ? installed_resolve(chosen->path) : NULL;
        if (g_strcmp0(tested_at, path) != 0)
            return fail(error, ERROR_FAILED,
                        "%s was accepted together with %s; name the place of that file too", path,
                        member->path);
        const char *place = member->path;
        if (!choose(choice, g_steal_pointer(&member), place, error))
            return false;
    }
    return members != NULL;
}

bool choose_rest_of_sets(Choice *choice, GError **error)
{
    guint named = choice->attempts->len;
    for (guint i = 0; i < named; i++) {
        const Attempt *chosen = choice->attempts->pdata[i];
        if (chosen->set_key && !choose_rest_of_set(choice, chosen, choice->paths->pdata[i], error))
            return false;
    }
    return true;
}
