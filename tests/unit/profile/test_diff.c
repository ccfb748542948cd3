#include "base/clock.h"
#include "profile/diff.h"
#include "profile/id_filter.h"
#include "profile/recorded_time.h"
#include "profile/stacks.h"
#include "support/test.h"

#include <gsl/gsl_randist.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_rng, gsl_rng_free)

enum { FUNCTIONS = 100, SLOWED = 4, TRIALS = 200, PERIOD = 1000 };

/* Function i has 1/(i+1) of the first one's `samples`; f4 is slower by the factor `slowdown`. */
static Profile *sample_program(gsl_rng *random, double samples, uint64_t period, double slowdown)
{
    Profile *profile = profile_new();
    for (int i = 0; i < FUNCTIONS; i++) {
        g_autofree char *name = g_strdup_printf("f%d", i);
        double mean = samples / (i + 1) * (i == SLOWED ? slowdown : 1);
        add_stack(profile, "app", name, gsl_ran_poisson(random, mean), period);
    }
    return profile;
}

static const char *name_of_row(const Diff *diff, size_t row)
{
    return grouping_group(diff->grouping, g_array_index(diff->changes, Change, row).group)->name;
}

static gsl_rng *seeded_random(void)
{
    gsl_rng *random = gsl_rng_alloc(gsl_rng_mt19937);
    gsl_rng_set(random, g_test_rand_int());
    return random;
}

TEST(like_profiles_raise_few_false_alarms)
{
    static const struct {
        double samples_before;
        double samples_after;
        uint64_t period_after;
        Compare compare;
    } cases[] = {
        {2000, 2000, PERIOD, COMPARE_AMOUNTS},   {2000, 200, 10 * PERIOD, COMPARE_AMOUNTS},
        {30, 600, PERIOD, COMPARE_SHARES},       {1e5, 3e5, PERIOD, COMPARE_SHARES},
        {2000, 2500, 2 * PERIOD, COMPARE_RATES},
    };
    g_autoptr(gsl_rng) random = seeded_random();
    int alarms = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int earlier_alarms = alarms;
        for (int trial = 0; trial < TRIALS; trial++) {
            g_autoptr(Profile) before = sample_program(random, cases[i].samples_before, PERIOD, 1);
            g_autoptr(Profile) after =
                sample_program(random, cases[i].samples_after, cases[i].period_after, 1);
            before->duration_ns = (int64_t)cases[i].samples_before * PERIOD;
            after->duration_ns = (int64_t)(cases[i].samples_after * (double)cases[i].period_after);
            g_autoptr(Diff) diff =
                diff_new(before, after, 0, &(DiffOptions){.compare = cases[i].compare}, NULL);
            alarms += diff->real_changes > 0;
        }
        g_assert_cmpint(alarms - earlier_alarms, <=, 2 * DIFF_FALSE_ALARM_RATE * TRIALS);
    }
    g_test_message("%d false alarms in %zu diffs", alarms, TRIALS * G_N_ELEMENTS(cases));
    g_assert_cmpint(alarms, <=, DIFF_FALSE_ALARM_RATE * TRIALS * G_N_ELEMENTS(cases));
}

TEST(a_slower_function_is_found)
{
    g_autoptr(gsl_rng) random = seeded_random();
    int found = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autoptr(Profile) before = sample_program(random, 2000, PERIOD, 1);
        g_autoptr(Profile) after = sample_program(random, trial % 2 ? 2000 : 4000, PERIOD, 1.5);
        profile_set_timed(after, trial % 2 == 0);
        before->duration_ns = NS_PER_SECOND;
        after->duration_ns = 2 * NS_PER_SECOND;
        g_autoptr(Diff) diff = diff_new(before, after, 0, &(DiffOptions){0}, NULL);
        found += g_array_index(diff->changes, Change, 0).verdict == CHANGE_GREW &&
                 g_str_equal(name_of_row(diff, 0), "f4");
    }
    g_test_message("found in %d of %d diffs", found, TRIALS);
    g_assert_cmpint(found, >=, 0.95 * TRIALS);
}

TEST(a_function_that_is_nearly_everything_can_grow)
{
    g_autoptr(Profile) before = profile_new();
    g_autoptr(Profile) after = profile_new();
    add_stack(before, "app", "kernel", 1000, PERIOD);
    add_stack(before, "app", "start", 3, PERIOD);
    add_stack(after, "app", "kernel", 2000, PERIOD);
    add_stack(after, "app", "start", 3, PERIOD);
    g_autoptr(Diff) diff = diff_new(before, after, 0, &(DiffOptions){0}, NULL);
    g_assert_cmpuint(diff->real_changes, ==, 1);
    g_assert_cmpint(g_array_index(diff->changes, Change, 0).verdict, ==, CHANGE_GREW);
}

TEST(one_long_sample_is_no_evidence)
{
    g_autoptr(Profile) before = profile_new();
    g_autoptr(Profile) after = profile_new();
    add_stack(before, "app", "steady", 1000, PERIOD);
    add_stack(after, "app", "steady", 1000, PERIOD);
    add_stack(after, "app", "rare", 1, 100 * PERIOD);
    g_autoptr(Diff) diff = diff_new(before, after, 0, &(DiffOptions){0}, NULL);
    g_assert_cmpuint(diff->real_changes, ==, 0);
}

TEST(time_that_was_not_sampled_is_not_tested)
{
    g_autoptr(Profile) before = profile_new();
    g_autoptr(Profile) after = profile_new();
    add_stack(before, "app", "missed", 1, 100 * PERIOD);
    add_stack(after, "app", "missed", 1, 900 * PERIOD);
    g_array_index(before->samples, Sample, 0).count = 0;
    g_array_index(after->samples, Sample, 0).count = 0;
    add_stack(before, "app", "steady", 1000, PERIOD);
    add_stack(after, "app", "steady", 1000, PERIOD);
    g_autoptr(Diff) diff = diff_new(before, after, 0, &(DiffOptions){0}, NULL);
    g_assert_cmpuint(diff->real_changes, ==, 0);
    g_assert_cmpint(g_array_index(diff->changes, Change, 0).verdict, ==, CHANGE_UNTESTED);
}

/* Threads from `first_id` on, named "main", "pool" and "pool", with 10, 20 and 30 samples. */
static Profile *three_threads(uint32_t first_id)
{
    Profile *profile = profile_new();
    profile_add_metric(profile, &(Metric){"cycles"});
    for (uint32_t i = 0; i < 3; i++) {
        const Labels labels = {first_id, first_id + i, i == 0 ? "main" : "pool"};
        uint64_t count = UINT64_C(10) * (i + 1);
        profile_add_sample(profile,
                           &(Sample){profile_add_stack(profile, NULL, 0),
                                     profile_add_labels(profile, &labels), 0, count, count});
    }
    return profile;
}

TEST(an_id_that_one_side_lacks_is_matched_by_name_or_refused)
{
    const struct {
        Filter filter;
        uint64_t samples; /* on each side; 0 if refused */
    } cases[] = {
        {{.threads = (char *[]){"100", NULL}}, 10},     {{.threads = (char *[]){"200", NULL}}, 10},
        {{.threads = (char *[]){"101,201", NULL}}, 20}, {{.pids = (char *[]){"200", NULL}}, 60},
        {{.threads = (char *[]){"101", NULL}}, 0},      {{.pids = (char *[]){"7", NULL}}, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Profile) before = three_threads(100);
        g_autoptr(Profile) after = three_threads(200);
        bool is_matched = id_filter_apply_to_pair(&cases[i].filter, &before, &after, NULL, NULL);
        g_assert_cmpuint(is_matched ? totals_sample_count(before) : 0, ==, cases[i].samples);
        g_assert_cmpuint(is_matched ? totals_sample_count(after) : 0, ==, cases[i].samples);
    }
}

TEST(a_renamed_build_is_matched_by_its_functions)
{
    g_autoptr(Profile) before = profile_new();
    g_autoptr(Profile) after = profile_new();
    add_stack(before, "/old/app-1", "main;parse.isra.0", 500, PERIOD);
    add_stack(before, "/old/libz.so", "inflate", 100, PERIOD);
    add_stack(after, "/new/app-2", "main;parse", 400, PERIOD);
    add_stack(after, "/new/app-2", "main;parse.cold", 100, PERIOD);
    add_stack(after, "/new/libz.so", "deflate", 100, PERIOD);
    g_autoptr(Diff) diff = diff_new(before, after, 0, &(DiffOptions){0}, NULL);
    g_assert_cmpuint(diff->changes->len, ==, 3);
    g_assert_cmpstr(name_of_row(diff, 2), ==, "parse");
    g_assert_cmpfloat(g_array_index(diff->changes, Change, 2).excess, ==, 0);

    g_autoptr(Diff) binaries = diff_new(before, after, 0, &(DiffOptions){GROUP_BY_BINARY}, NULL);
    g_assert_cmpuint(binaries->changes->len, ==, 2);
}

TEST(only_suffixes_of_the_build_are_dropped)
{
    static const char *const cases[][2] = {
        {"f.constprop.0.isra.0", "f"},
        {"f.cold.1", "f"},
        {"ns::f [clone .cold]", "ns::f"},
        {"f.llvm.123456", "f"},
        {"core::fmt::write::h0123456789abcdef", "core::fmt::write"},
        {"main.coldStart", "main.coldStart"},
        {"com.org.Main.part.run", "com.org.Main.part.run"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *stable = joint_stable_name(cases[i][0]);
        g_assert_cmpstr(stable, ==, cases[i][1]);
    }
}
