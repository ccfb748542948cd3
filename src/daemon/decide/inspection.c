#include "daemon/decide/inspection.h"

#include "base/file.h"
#include "daemon/config.h"

static void inspection_free(Inspection *inspection)
{
    g_clear_pointer(&inspection->target, target_free);
    g_free(inspection->build_id);
    g_free(inspection->original_hash);
    g_free(inspection);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inspection, inspection_free)

GHashTable *inspections_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)inspection_free);
}

static bool is_unchanged(const struct stat *before, const struct stat *now)
{
    return before->st_dev == now->st_dev && before->st_ino == now->st_ino &&
           memcmp(&before->st_ctim, &now->st_ctim, sizeof now->st_ctim) == 0;
}

static bool fill(Inspection *inspection, const char *path, const Monitor *monitor, GError **error)
{
    g_autoptr(ElfFile) file = elf_file_open(path, error);
    if (!file || !(inspection->target = target_open(path, monitor, error)))
        return false;
    inspection->build_id = g_strdup(elf_file_identity(file));
    inspection->original_hash = target_original_hash(inspection->target, error);
    return inspection->original_hash != NULL;
}

Inspection *inspect(GHashTable *inspections, const char *path, const Monitor *monitor,
                    GError **error)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        set_error_from_errno(error, "it was deleted, or is in a container");
        return NULL;
    }
    if (!config_trust(path, error) || !deploy_check(path, error))
        return NULL;
    Inspection *known = g_hash_table_lookup(inspections, path);
    if (known && is_unchanged(&known->status, &status))
        return known;

    g_autoptr(Inspection) inspection = g_new(Inspection, 1);
    *inspection = (Inspection){.status = status};
    if (!fill(inspection, path, monitor, error))
        return NULL;
    g_hash_table_replace(inspections, inspection->target->path, inspection);
    return g_steal_pointer(&inspection);
}
