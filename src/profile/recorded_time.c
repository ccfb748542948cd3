#include "profile/recorded_time.h"

#include <inttypes.h>

#define FACT_TIMED "timed"
#define FACT_RECORDED "recorded nanoseconds"

bool profile_is_timed(const Profile *profile)
{
    const char *said = profile_fact(profile, FACT_TIMED);
    if (said)
        return g_str_equal(said, "yes");
    /* Our recorder gives its frequency, and a command only if it started one. */
    return profile_fact(profile, "frequency") && !profile_fact(profile, "command");
}

void profile_set_timed(Profile *profile, bool is_timed)
{
    profile_set_fact(profile, FACT_TIMED, is_timed ? "yes" : "no");
}

int64_t profile_recorded_ns(const Profile *profile)
{
    const char *said = profile_fact(profile, FACT_RECORDED);
    int64_t recorded_ns = said ? g_ascii_strtoll(said, NULL, 10) : profile->duration_ns;
    return MAX(recorded_ns, 0);
}

void profile_set_recorded_ns(Profile *profile, uint64_t recorded_ns)
{
    g_autofree char *text = g_strdup_printf("%" PRIu64, MIN(recorded_ns, (uint64_t)INT64_MAX));
    profile_set_fact(profile, FACT_RECORDED, text);
}
