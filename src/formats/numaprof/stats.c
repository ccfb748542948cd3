/* The counts that numaprof keeps for a thread, an instruction or an allocation site. */
#include "formats/numaprof/numaprof.h"

const char *const numa_metric_names[NUMA_METRICS] = {
    "firstTouch",         "unpinnedFirstTouch", "unpinnedPageAccess", "unpinnedThreadAccess",
    "unpinnedBothAccess", "localAccess",        "remoteAccess",       "localMcdramAccess",
    "remoteMcdramAccess", "nonAlloc",
};

void numa_stats_write(Json *json, const char *key, const NumaStats *stats)
{
    json_begin_object(json, key);
    for (size_t i = 0; i < NUMA_METRICS; i++) {
        if (stats->of[i] > 0)
            json_uint(json, numa_metric_names[i], stats->of[i]);
    }
    json_end_object(json);
}
