#include "support/test.h"

#include "profile/merge.h"

static void add(Profile *profile, const char *build_id, uint32_t pid, uint64_t value)
{
    ModuleId module = profile_add_module(profile, &(Module){MODULE_ELF, "/bin/a", build_id});
    LocationId location = profile_add_location(profile, module, 0x10);
    Sample sample = {
        .stack = profile_add_stack(profile, &location, 1),
        .labels = profile_add_labels(profile, &(Labels){.pid = pid}),
        .metric = profile_add_metric(profile, &(Metric){"cycles"}),
        .count = 1,
        .value = value,
    };
    profile_add_sample(profile, &sample);
    edge_set_add(&profile->branches, &(Edge){location, location, value});
}

TEST(one_build_sums_and_two_builds_stay_apart)
{
    g_autoptr(Profile) first = profile_new();
    g_autoptr(Profile) second = profile_new();
    add(first, "aa", 0, 5);
    add(second, "bb", 2, 100);
    add(second, "aa", 3, 7);
    profile_merge(first, second, &(MergeOptions){.without_ids = true});
    g_assert_cmpuint(first->samples->len, ==, 2);
    g_assert_cmpuint(profile_sample(first, 0)->value, ==, 12);
    g_assert_cmpuint(profile_sample(first, 1)->value, ==, 100);
    g_assert_cmpuint(g_array_index(first->branches.edges, Edge, 0).count, ==, 12);
}

TEST(random_stacks_are_interned_exactly)
{
    g_autoptr(Profile) profile = profile_new();
    for (int round = 0; round < 20000; round++) {
        LocationId locations[6];
        size_t depth = (size_t)g_test_rand_int_range(0, 7);
        for (size_t i = 0; i < depth; i++)
            locations[i] = (LocationId)g_test_rand_int_range(0, 2);
        size_t stored_depth;
        StackId id = profile_add_stack(profile, locations, depth);
        const LocationId *stored = profile_stack(profile, id, &stored_depth);
        g_assert_cmpmem(stored, stored_depth * sizeof *stored, locations, depth * sizeof *stored);
    }
    g_assert_cmpuint(profile->stacks->len, ==, 127);
}
