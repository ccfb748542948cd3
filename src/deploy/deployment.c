#include "deploy/deployment.h"

Deployment *deployment_copy(const Deployment *from)
{
    Deployment *copy = g_memdup2(from, sizeof *from);
    copy->path = g_strdup(from->path);
    copy->original = g_strdup(from->original);
    copy->original_hash = g_strdup(from->original_hash);
    copy->deployed_hash = g_strdup(from->deployed_hash);
    copy->set = g_strdup(from->set);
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
    g_free(deployment->set);
    g_free(deployment->evidence.profile);
    g_free(deployment->evidence.tested);
    g_free(deployment);
}

GPtrArray *deployment_array_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)deployment_free);
}

bool deployment_check_original(const Deployment *deployment, const char *hash, GError **error)
{
    if (g_strcmp0(hash, deployment->original_hash) == 0)
        return true;
    return fail(error, ERROR_CORRUPT, "the kept original of %s, %s, is damaged; reinstall the file",
                deployment->path, deployment->original);
}
