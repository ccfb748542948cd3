#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_SECOND INT64_C(1000000000)

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* How far a time of day is from now. One that a wrong clock put into the future is as far. */
static inline double seconds_away(int64_t time_ns)
{
    double ahead = ((double)time_ns - (double)clock_ns(CLOCK_REALTIME)) / NS_PER_SECOND;
    return ahead < 0 ? -ahead : ahead;
}

static inline double monotonic_seconds(void)
{
    return (double)clock_ns(CLOCK_MONOTONIC) / NS_PER_SECOND;
}
