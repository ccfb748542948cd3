#include "support/test.h"

#include "profile/time_log.h"
#include "profile/time_range.h"
#include "profile/time_slices.h"
#include "profile/totals.h"

enum { THREADS = 100 };
#define HOUR_NS (UINT64_C(3600) * 1000 * 1000 * 1000)

/* Each thread has a sample that lasts all of the hour, which is the most moments there can be. */
static Profile *busy_hour(void)
{
    Profile *profile = profile_new();
    g_autoptr(TimeLog) log = time_log_new(5);
    Sample sample = {
        .stack = profile_add_stack(profile, &(LocationId){0}, 0),
        .metric = profile_add_metric(profile, &(Metric){"wall", "nanoseconds"}),
        .count = 1,
        .value = HOUR_NS,
    };
    for (uint32_t tid = 1; tid <= THREADS; tid++) {
        sample.labels = profile_add_labels(profile, &(Labels){.tid = tid});
        time_log_add_sample(log, profile, &sample, 5, 5 + HOUR_NS);
    }
    time_log_attach(log, NULL, profile);
    return profile;
}

static uint64_t total_in(const Profile *profile, uint64_t from, uint64_t to)
{
    g_autoptr(Profile) part = time_range_apply(&(TimeRange){from, to}, profile);
    g_autofree Amount *wholes = totals_of_metrics(part);
    return wholes[0].value;
}

TEST(slices_grow_to_bound_the_size_and_lose_nothing)
{
    g_autoptr(Profile) profile = busy_hour();
    g_autoptr(TimeSlices) slices = time_slices_of(profile);
    g_assert_cmpuint(slices->moments->len, <=, (1 << 18) + MAX_TIME_SLICES);
    uint64_t third = total_in(profile, 0, HOUR_NS / 3);
    g_assert_cmpfloat_with_epsilon((double)third / (THREADS * HOUR_NS), 1.0 / 3, 0.001);
    g_assert_cmpuint(third + total_in(profile, HOUR_NS / 3, UINT64_MAX), ==, THREADS * HOUR_NS);
}

TEST(slices_that_no_longer_fit_the_samples_are_ignored)
{
    g_autoptr(Profile) profile = busy_hour();
    Sample again = *profile_sample(profile, 0);
    profile_add_sample(profile, &again);
    g_assert_null(time_slices_of(profile));
}
