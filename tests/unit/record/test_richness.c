#include "record/branches/richness.h"
#include "support/test.h"

enum { MEGABYTE = 1000 * 1000, HOT_EDGES = 100 };

/* `branches` in all, over `code_bytes`, of which `seen_once` are edges that came up just once. */
static ModuleId add_binary(Profile *profile, const char *path, uint64_t code_bytes,
                           uint64_t branches, uint64_t seen_once)
{
    ModuleId module = profile_add_module(profile, &(Module){.kind = MODULE_ELF, .path = path});
    uint64_t edges = HOT_EDGES + seen_once;
    for (uint64_t i = 0; i < edges; i++) {
        LocationId from = profile_add_location(profile, module, code_bytes * i / edges);
        uint64_t count = i < HOT_EDGES ? (branches - seen_once) / HOT_EDGES : 1;
        edge_set_add(&profile->branches, &(Edge){from, from, count});
    }
    return module;
}

static Richness judged(uint64_t code_bytes, uint64_t branches, uint64_t seen_once)
{
    g_autoptr(Profile) profile = profile_new();
    return branch_richness(profile, add_binary(profile, "a", code_bytes, branches, seen_once));
}

TEST(larger_code_needs_more_branches)
{
    g_assert_false(judged(MEGABYTE, 114000, 0).is_enough);
    g_assert_true(judged(MEGABYTE, 2000000, 300).is_enough);
    g_assert_false(judged(50 * MEGABYTE, 2000000, 300).is_enough);
    g_assert_true(judged(50 * MEGABYTE, 8000000, 20000).is_enough);
}

TEST(many_branches_are_not_enough_while_new_ones_keep_coming)
{
    Richness richness = judged(MEGABYTE, 2000000, 20000);
    g_assert_false(richness.is_enough);
    g_assert_cmpfloat_with_epsilon(richness.progress, 0.5, 0.01);
    g_autofree char *text = richness_describe(&richness);
    g_assert_true(g_str_has_prefix(text, "still thin: 2.0M branches"));
    g_assert_nonnull(strstr(text, "1.00% of further ones"));
}

TEST(the_size_of_the_code_is_named_only_where_it_sets_the_need)
{
    Richness small = judged(100, 1000, 0);
    Richness large = judged(4 * MEGABYTE, 1000, 0);
    g_autofree char *of_small = richness_describe(&small);
    g_autofree char *of_large = richness_describe(&large);
    g_assert_nonnull(strstr(of_small, "(any program needs 200k)"));
    g_assert_nonnull(strstr(of_large, "of code needs 2.0M)"));
}

TEST(no_branches_are_no_progress)
{
    g_autoptr(Profile) profile = profile_new();
    ModuleId module = profile_add_module(profile, &(Module){.kind = MODULE_ELF, .path = "a"});
    g_assert_cmpfloat(branch_richness(profile, module).progress, ==, 0);
    g_autoptr(GArray) binaries = branch_richness_of_main_binaries(profile);
    g_assert_cmpuint(binaries->len, ==, 0);
}

TEST(only_the_main_binaries_are_waited_for)
{
    g_autoptr(Profile) profile = profile_new();
    ModuleId second = add_binary(profile, "second", MEGABYTE, 3000, 0);
    add_binary(profile, "minor", MEGABYTE, 1000, 0);
    ModuleId first = add_binary(profile, "first", MEGABYTE, 6000, 0);
    g_autoptr(GArray) binaries = branch_richness_of_main_binaries(profile);
    g_assert_cmpuint(binaries->len, ==, 2);
    g_assert_cmpuint(g_array_index(binaries, Richness, 0).module, ==, first);
    g_assert_cmpuint(g_array_index(binaries, Richness, 1).module, ==, second);
}
