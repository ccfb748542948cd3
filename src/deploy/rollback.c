#include "deploy/deploy.h"
#include "deploy/locate.h"
#include "deploy/swap.h"

static bool fail_as_not_deployed(const Journal *journal, const PathRecord *record, GError **error)
{
    return fail(error, ERROR_NOT_FOUND, "nothing is deployed at %s, according to %s", record->path,
                journal->directory);
}

static bool explain_no_rollback(const Journal *journal, PathRecord *record, bool exists,
                                GError **error)
{
    const Deployment *last = path_record_latest(locate_former(journal, record));
    if (!last)
        return fail_as_not_deployed(journal, record, error);
    return fail(error, ERROR_FAILED,
                "%s has been %s since it was deployed, and is left as it is; the earlier original "
                "is %s, and `perfsmith rollback --forget` drops it",
                last->path, exists ? "replaced" : "moved or removed", last->original);
}

/* Like swap_open(), but a file that is gone is no failure, and leaves `*swap` NULL. */
static bool open_if_present(PathRecord *record, Swap **swap, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *swap = swap_open(record, &cause);
    if (*swap || error_is(cause, ERROR_NOT_FOUND))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool add_named_file(Journal *journal, GPtrArray *swaps, const char *path,
                           const char *deployed_hash, GError **error)
{
    PathRecord *record = locate_record(journal, path, LOCATE_TO_CHANGE, error);
    g_autoptr(Swap) swap = NULL;
    if (!record || !open_if_present(record, &swap, error))
        return false;
    if (!swap || !swap->active)
        return explain_no_rollback(journal, record, swap != NULL, error);
    if (deployed_hash && !g_str_equal(deployed_hash, swap->old_hash))
        return fail(error, ERROR_NOT_FOUND, "another candidate has been deployed at %s since",
                    record->path);
    g_ptr_array_add(swaps, g_steal_pointer(&swap));
    return true;
}

static bool names_set(const PathRecord *record, const char *set)
{
    for (guint i = 0; i < record->deployments->len; i++) {
        if (g_strcmp0(((const Deployment *)record->deployments->pdata[i])->set, set) == 0)
            return true;
    }
    return false;
}

static gboolean is_swap_of(const void *swap, const void *record)
{
    return ((const Swap *)swap)->record == record;
}

/* A member that was deployed over has left the set; one that someone else replaced is theirs. */
static bool add_member(Journal *journal, GPtrArray *swaps, const char *path, const char *set,
                       const Monitor *monitor, GError **error)
{
    PathRecord *record = locate_record(journal, path, LOCATE_TO_CHANGE, error);
    if (!record)
        return false;
    if (g_ptr_array_find_with_equal_func(swaps, record, is_swap_of, NULL))
        return true;
    g_autoptr(Swap) swap = NULL;
    if (!open_if_present(record, &swap, error))
        return false;
    if (!swap || !swap->active)
        monitor_note(monitor, "%s, of the same set, has been %s since, and is left as it is", path,
                     swap ? "replaced" : "moved or removed");
    else if (g_strcmp0(swap->active->set, set) == 0)
        g_ptr_array_add(swaps, g_steal_pointer(&swap));
    return true;
}

static bool add_rest_of_set(Journal *journal, GPtrArray *swaps, const Monitor *monitor,
                            GError **error)
{
    const char *set = ((const Swap *)swaps->pdata[0])->active->set;
    for (guint i = 0; set && i < journal->records->len; i++) {
        const PathRecord *record = journal->records->pdata[i];
        if (names_set(record, set) &&
            !add_member(journal, swaps, record->path, set, monitor, error))
            return false;
    }
    return true;
}

static bool stage_original(Swap *swap, GError **error)
{
    const Deployment *active = swap->active;
    return swap_is_possible(swap, BY_ORIGINAL, error) &&
           swap_stage(swap, active->original, &active->original_mtime, error) &&
           deployment_check_original(active, swap->new_hash, error);
}

GPtrArray *deploy_rollback_set(const char *state, const char *path, const char *deployed_hash,
                               const Monitor *monitor, GError **error)
{
    g_autoptr(Journal) journal = state_open_journal(state, false, monitor, error);
    g_autoptr(GPtrArray) swaps = g_ptr_array_new_with_free_func((GDestroyNotify)swap_free);
    if (!journal || !add_named_file(journal, swaps, path, deployed_hash, error) ||
        !add_rest_of_set(journal, swaps, monitor, error))
        return NULL;
    g_autoptr(GPtrArray) undone = deployment_array_new();
    for (guint i = 0; i < swaps->len; i++) {
        Swap *swap = swaps->pdata[i];
        if (!stage_original(swap, error))
            return NULL;
        g_ptr_array_add(undone, deployment_copy(swap->active));
    }
    return swap_all(journal, swaps, true, monitor, error) ? g_steal_pointer(&undone) : NULL;
}

Deployment *deploy_rollback(const char *state, const char *path, const char *deployed_hash,
                            const Monitor *monitor, GError **error)
{
    g_autoptr(GPtrArray) undone = deploy_rollback_set(state, path, deployed_hash, monitor, error);
    return undone ? g_ptr_array_steal_index(undone, 0) : NULL;
}

bool deploy_forget(const char *state, const char *path, const Monitor *monitor, GError **error)
{
    g_autoptr(Journal) journal = state_open_journal(state, false, monitor, error);
    PathRecord *record = journal ? locate_record(journal, path, LOCATE_TO_CHANGE, error) : NULL;
    if (!record)
        return false;
    record = locate_former(journal, record);
    if (record->deployments->len == 0)
        return fail_as_not_deployed(journal, record, error);
    g_autoptr(Deployment) now = path_record_describe(record);
    if (now && (now->state == DEPLOYMENT_ACTIVE || now->state == DEPLOYMENT_UNREADABLE))
        return fail(error, ERROR_FAILED, "%s may still need its original; roll it back instead",
                    now->path);

    g_autoptr(GPtrArray) ended = record->deployments;
    record->deployments = deployment_array_new();
    if (!journal_save(journal, record, error))
        return false;
    for (guint i = 0; i < ended->len; i++)
        journal_release_original(journal, ((Deployment *)ended->pdata[i])->original_hash);
    return true;
}
