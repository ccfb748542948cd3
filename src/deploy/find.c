#include "deploy/deploy.h"
#include "deploy/installed.h"
#include "deploy/locate.h"

bool deploy_find_latest(const char *state, const char *path, const Monitor *monitor,
                        Deployment **deployment, GError **error)
{
    g_autoptr(Journal) journal = state_open_journal(state, false, monitor, error);
    PathRecord *record = journal ? locate_record(journal, path, LOCATE_TO_READ, error) : NULL;
    *deployment = record ? path_record_describe(locate_former(journal, record)) : NULL;
    return record != NULL;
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

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(Deployment *const *)a)->path, (*(Deployment *const *)b)->path);
}

static GPtrArray *describe_all(Journal *journal)
{
    /* A file that has moved and left a symlink is listed where it is now. */
    for (guint i = 0; i < journal->records->len; i++) {
        const char *path = ((const PathRecord *)journal->records->pdata[i])->path;
        g_autofree char *place = installed_resolve(path);
        if (!g_str_equal(place, path))
            locate_record(journal, place, LOCATE_TO_READ, NULL);
    }
    GPtrArray *deployments = deployment_array_new();
    for (guint i = 0; i < journal->records->len; i++) {
        Deployment *deployment = path_record_describe(journal->records->pdata[i]);
        if (deployment)
            g_ptr_array_add(deployments, deployment);
    }
    g_ptr_array_sort(deployments, compare_paths);
    return deployments;
}

GPtrArray *deploy_list(const char *state, const Monitor *monitor, GError **error)
{
    g_autoptr(Journal) journal = state_open_journal(state, false, monitor, error);
    return journal ? describe_all(journal) : NULL;
}

GPtrArray *deploy_list_read_only(const char *state, const Monitor *monitor, GError **error)
{
    g_autofree char *standard = deploy_state_directory();
    g_autoptr(Journal) journal = journal_open(state ? state : standard, false, monitor, error);
    return journal ? describe_all(journal) : NULL;
}
