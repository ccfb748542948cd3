#include "profile/stacks.h"
#include "profile/totals.h"
#include "support/test.h"

/* Straight from the frames, without a grouping. */
static Total count_slowly(const Profile *profile, const char *name, MetricId metric, bool inlined)
{
    Total total = {0};
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        size_t depth;
        const LocationId *stack = profile_stack(profile, sample->stack, &depth);
        bool is_leaf = depth == 0 && g_str_equal(name, UNKNOWN_NAME);
        bool is_there = is_leaf;
        for (size_t level = 0; level < depth; level++) {
            size_t count;
            const Frame *frames = profile_frames(profile, stack[level], &count);
            size_t first = inlined ? 0 : count - 1;
            is_leaf |= level == 0 && g_str_equal(frames[first].function, name);
            for (size_t frame = first; frame < count; frame++)
                is_there |= g_str_equal(frames[frame].function, name);
        }
        total.self.value += is_leaf && sample->metric == metric ? sample->value : 0;
        total.total.value += is_there && sample->metric == metric ? sample->value : 0;
    }
    return total;
}

TEST(self_and_total_equal_a_plain_count)
{
    for (int inlined = 0; inlined < 2; inlined++) {
        g_autoptr(Profile) profile = random_stacks();
        g_autoptr(Grouping) grouping =
            grouping_new(profile, &(GroupingOptions){.inlined = inlined});
        g_autoptr(GArray) rows = totals_of_groups(grouping);
        g_assert_cmpuint(rows->len, ==, 2 * 6);
        for (size_t i = 0; i < rows->len; i++) {
            const Total *row = &g_array_index(rows, Total, i);
            Total expected = count_slowly(profile, grouping_group(grouping, row->group)->name,
                                          row->metric, inlined);
            g_assert_cmpuint(row->self.value, ==, expected.self.value);
            g_assert_cmpuint(row->total.value, ==, expected.total.value);
        }
    }
}

TEST(a_function_is_one_group_for_each_binary)
{
    g_autoptr(Profile) profile = profile_new();
    add_stack(profile, "/bin/a", "main", 1, 1);
    add_stack(profile, "/bin/b", "main", 1, 1);
    ModuleId rebuilt = profile_add_module(profile, &(Module){MODULE_NAMED, "/bin/a", "1234"});
    LocationId location = profile_add_named_location(profile, rebuilt, &(Frame){"main"}, 1);
    profile_add_sample(profile, &(Sample){profile_add_stack(profile, &location, 1), 0, 0, 5, 5});

    g_autoptr(Grouping) grouping = grouping_new(profile, &(GroupingOptions){0});
    g_autoptr(GArray) rows = totals_of_groups(grouping);
    g_assert_cmpuint(rows->len, ==, 2);
    g_assert_cmpuint(g_array_index(rows, Total, 0).self.value, ==, 6);
}
