#include "daemon/decide/fingerprint.h"
#include "support/test.h"

static void add(Profile *profile, const char *function, uint64_t count)
{
    ModuleId module = profile_add_module(profile, &(Module){.kind = MODULE_NAMED, .path = "app"});
    LocationId location = profile_add_named_location(profile, module, &(Frame){function}, 1);
    MetricId metric = profile_add_metric(profile, &(Metric){"cpu-clock", "nanoseconds"});
    StackId stack = profile_add_stack(profile, &location, 1);
    profile_add_sample(profile, &(Sample){stack, 0, metric, count, count});
}

static double distance(const Profile *before, const Profile *after)
{
    g_autoptr(GArray) first = fingerprint_of(before);
    g_autoptr(GArray) second = fingerprint_of(after);
    return fingerprint_distance(first, second);
}

TEST(the_distance_is_the_share_that_moved)
{
    g_autoptr(Profile) before = profile_new();
    g_autoptr(Profile) after = profile_new();
    add(before, "parse", 60);
    add(before, "sort", 40);
    add(after, "parse", 200);
    add(after, "parse.cold.0", 100);
    add(after, "sort", 400);
    add(after, "write", 300);
    g_assert_cmpfloat_with_epsilon(distance(before, after), 0.3, 1e-9);
}

/* 2,000 samples, the fewest that the daemon takes by default, over a long tail of functions. */
static Profile *draw(int first_function)
{
    Profile *profile = profile_new();
    for (int i = 0; i < 2000; i++) {
        int rank = g_test_rand_int_range(0, 1 << g_test_rand_int_range(1, 13));
        g_autofree char *name = g_strdup_printf("f%d", first_function + rank);
        add(profile, name, 1);
    }
    return profile;
}

TEST(sampling_noise_is_not_drift)
{
    g_autoptr(Profile) one = draw(0);
    g_autoptr(Profile) same = draw(0);
    g_autoptr(Profile) other = draw(10000);
    g_assert_cmpfloat(distance(one, same), <, 0.15);
    g_assert_cmpfloat(distance(one, other), >, 0.5);
}
