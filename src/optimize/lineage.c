#include "optimize/lineage.h"

#include "base/file.h"
#include "profile/ranking.h"

bool lineage_fetch_profiled(Store *store, const Profile *profile, const char *original,
                            const char *path, bool *found, GError **error)
{
    *found = false;
    g_autofree char *original_hash = file_hash(original, error);
    if (!original_hash)
        return false;
    g_autoptr(GArray) ranks = rank_modules(profile);
    for (size_t i = 0; i < ranks->len; i++) {
        const ModuleRank *rank = &g_array_index(ranks, ModuleRank, i);
        const char *build_id = profile_module(profile, rank->module)->build_id;
        if (!build_id || rank->branches == 0)
            continue;
        AttemptQuery query = {
            .original_hash = original_hash, .candidate_build_id = build_id, .limit = 1};
        g_autoptr(GPtrArray) attempts = store_find_attempts(store, &query, error);
        if (!attempts)
            return false;
        const Attempt *attempt = attempts->len > 0 ? attempts->pdata[0] : NULL;
        if (!attempt || !attempt->candidate_hash)
            continue;
        g_autoptr(GError) cause = NULL;
        *found = store_fetch_file(store, attempt->candidate_hash, path, 0644, &cause);
        if (*found)
            return true;
        if (!error_is(cause, ERROR_NOT_FOUND)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
    return true;
}
