#include "daemon/decide/earlier_build.h"

#include "optimize/builds.h"
#include "record/branches/richness.h"

static const BinaryTotal *choose(Store *store, const GPtrArray *totals, const char *path,
                                 const char *build_id)
{
    const BinaryTotal *best = NULL;
    for (guint i = 0; i < totals->len; i++) {
        const BinaryTotal *total = totals->pdata[i];
        if (total->branches > (best ? best->branches : 0) && g_strcmp0(total->path, path) == 0 &&
            total->build_id && !g_str_equal(total->build_id, build_id) &&
            builds_are_stored(store, total->build_id))
            best = total;
    }
    return best;
}

static bool is_enough(const Config *config, const BinaryTotal *total, const Profile *profile)
{
    if (config->min_branches != COUNT_NOT_SET)
        return total->branches >= config->min_branches;
    g_autoptr(GArray) binaries = branch_richness_of_main_binaries(profile);
    return binaries->len > 0 && g_array_index(binaries, Richness, 0).is_enough;
}

bool earlier_build_load(Store *store, const Config *config, const HistoryQuery *recent,
                        const char *path, const char *build_id, const Monitor *monitor,
                        Profile **profile, GError **error)
{
    *profile = NULL;
    if (config->min_branches == 0)
        return true;
    g_autoptr(GPtrArray) totals = history_binaries(store, recent, error);
    const BinaryTotal *earlier = totals ? choose(store, totals, path, build_id) : NULL;
    if (!earlier)
        return totals != NULL;
    *profile = history_load_build(store, recent, earlier->build_id, monitor, error);
    if (!*profile)
        return false;
    if (!is_enough(config, earlier, *profile))
        g_clear_pointer(profile, profile_free);
    return true;
}
