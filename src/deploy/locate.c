#include "deploy/locate.h"

#include "deploy/installed.h"

static bool leads_to(const PathRecord *former, const char *place)
{
    g_autofree char *resolved = installed_resolve(former->path);
    return g_str_equal(resolved, place);
}

static bool have_one_name(const char *a, const char *b)
{
    return g_str_equal(strrchr(a, '/'), strrchr(b, '/'));
}

/* The entry of `former` for the file with this hash at `place`, unless `former` is still in use. */
static const Deployment *find_moved(const PathRecord *former, const char *place, const char *hash)
{
    const Deployment *deployment = path_record_find(former, hash);
    if (!deployment || leads_to(former, place))
        return deployment;
    g_autofree char *hash_there = file_hash(former->path, NULL);
    return path_record_find(former, hash_there) ? NULL : deployment;
}

/* Moves every entry with this original. One that is there already is left from a run that died. */
static void move_entries(PathRecord *from, PathRecord *to, const char *original_hash)
{
    guint moved = 0;
    for (guint i = 0; i < from->deployments->len;) {
        const Deployment *entry = from->deployments->pdata[i];
        if (!g_str_equal(entry->original_hash, original_hash)) {
            i++;
            continue;
        }
        if (!path_record_find(to, entry->deployed_hash)) {
            Deployment *copy = deployment_copy(entry);
            g_free(copy->path);
            copy->path = g_strdup(to->path);
            g_ptr_array_insert(to->deployments, (int)moved++, copy);
            to->rolled_back = false;
        }
        from->rolled_back |= i == 0;
        g_ptr_array_remove_index(from->deployments, i);
    }
}

static bool follow_moves(Journal *journal, PathRecord *record, LocatePurpose purpose,
                         GError **error)
{
    g_autofree char *hash = NULL;
    for (guint i = 0; i < journal->records->len; i++) {
        PathRecord *former = journal->records->pdata[i];
        if (former == record || former->deployments->len == 0 || former->pending.spare_name ||
            !(have_one_name(former->path, record->path) || leads_to(former, record->path)))
            continue;
        if (!hash)
            hash = file_hash(record->path, NULL);
        const Deployment *moved = find_moved(former, record->path, hash);
        /* Two paths may have had the same candidate, and then each has its own entry. */
        if (!moved || (path_record_find(record, hash) && !leads_to(former, record->path)))
            continue;
        g_autofree char *original_hash = g_strdup(moved->original_hash);
        move_entries(former, record, original_hash);
        if (purpose == LOCATE_TO_CHANGE &&
            !(journal_save(journal, record, error) && journal_save(journal, former, error)))
            return false;
    }
    return true;
}

PathRecord *locate_record(Journal *journal, const char *path, LocatePurpose purpose, GError **error)
{
    g_autofree char *place = installed_resolve(path);
    PathRecord *record = journal_record(journal, place, error);
    if (!record || record->pending.spare_name)
        return record;
    return follow_moves(journal, record, purpose, error) ? record : NULL;
}

PathRecord *locate_former(const Journal *journal, PathRecord *record)
{
    for (guint i = 0; record->deployments->len == 0 && i < journal->records->len; i++) {
        PathRecord *former = journal->records->pdata[i];
        if (former->deployments->len > 0 && leads_to(former, record->path))
            return former;
    }
    return record;
}
