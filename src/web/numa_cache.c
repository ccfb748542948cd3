#include "web/numa_cache.h"

#include "web/profile_cache.h"

static void cached_numa_free(void *item)
{
    CachedNuma *cached = item;
    g_clear_pointer(&cached->report, numa_report_free);
    numa_queries_free(cached->queries);
    numa_profile_free(cached->numa);
    g_free(cached);
}

CachedNuma *request_numa(Request *request, GError **error)
{
    if (!request->site->options.profile && !request_text(request, "id")) {
        set_error(error, ERROR_USAGE, "give the id of a profile; /api/v1/numa-profiles lists them");
        return NULL;
    }
    CachedProfile *owner = request_profile(request, NEEDS_NAMES, error);
    if (!owner || owner->extra)
        return owner ? owner->extra : NULL;
    if (!profile_part(owner->profile, NUMA_PART)) {
        set_error(error, ERROR_NOT_FOUND, "this is no NUMA profile; 'numa record' makes one");
        return NULL;
    }
    g_autoptr(WarningLog) log = warning_log_new(&request->monitor);
    NumaProfile *numa = numa_of_profile(owner->profile, &request->monitor, error);
    if (!numa)
        return NULL;
    warning_log_copy(log, 0, owner->warnings);
    CachedNuma *cached = g_new0(CachedNuma, 1);
    cached->numa = numa;
    cached->queries =
        numa_queries_new(numa, &(NumaQueryOptions){.sources = &request->site->sources});
    owner->extra = cached;
    owner->free_extra = cached_numa_free;
    return cached;
}

bool cached_numa_answer(const CachedNuma *cached, Json *json, const char *key, const char *query,
                        const char *first, const char *second, GError **error)
{
    g_autofree char *answer =
        numa_query(cached->queries, query, (const char *[]){first, second, NULL}, error);
    if (answer)
        json_raw(json, key, answer);
    return answer != NULL;
}

char *cached_numa_source(const CachedNuma *cached, const char *path, GError **error)
{
    return numa_source(cached->queries, path, error);
}
