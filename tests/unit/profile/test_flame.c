#include "profile/flame.h"
#include "profile/stacks.h"
#include "support/test.h"

/* The value of the samples whose stacks begin with the frame's path. */
static uint64_t sum_slowly(const Grouping *grouping, const GArray *frames, const FlameFrame *frame,
                           MetricId metric, bool bottom_up)
{
    uint64_t sum = 0;
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(GroupId));
    for (size_t i = 0; i < grouping->profile->samples->len; i++) {
        const Sample *sample = profile_sample(grouping->profile, i);
        grouping_path(grouping, sample, path);
        bool matches = sample->metric == metric && path->len >= frame->depth;
        for (const FlameFrame *at = frame; matches && at->depth > 0;
             at = &g_array_index(frames, FlameFrame, at->parent))
            matches = at->group == g_array_index(path, GroupId,
                                                 bottom_up ? at->depth - 1 : path->len - at->depth);
        sum += matches ? sample->value : 0;
    }
    return sum;
}

TEST(frames_equal_a_plain_count_and_lie_inside_their_parents)
{
    for (int bottom_up = 0; bottom_up < 2; bottom_up++) {
        g_autoptr(Profile) profile = random_stacks();
        g_autoptr(Grouping) grouping = grouping_new(profile, &(GroupingOptions){.inlined = true});
        g_autoptr(GArray) frames = flame_frames(grouping, &(FlameOptions){0, 1, bottom_up, 0.002});
        g_assert_cmpuint(frames->len, >, 100);
        for (size_t i = 1; i < frames->len; i++) {
            const FlameFrame *frame = &g_array_index(frames, FlameFrame, i);
            const FlameFrame *parent = &g_array_index(frames, FlameFrame, frame->parent);
            g_assert_cmpuint(frame->value, ==, sum_slowly(grouping, frames, frame, 0, bottom_up));
            g_assert_cmpuint(frame->baseline, ==,
                             sum_slowly(grouping, frames, frame, 1, bottom_up));
            g_assert_cmpuint(frame->start + frame->value, <=, parent->start + parent->value);
            uint64_t free_from = frame[-1].parent == frame->parent
                                     ? frame[-1].start + frame[-1].value
                                     : parent->start;
            g_assert_cmpuint(frame->start, >=, free_from);
        }
    }
}

TEST(a_focus_shows_what_was_too_narrow)
{
    g_autoptr(Profile) profile = profile_new();
    add_stack(profile, "app", "big", 1000, 1);
    add_stack(profile, "app", "small;tiny", 1, 1);
    add_stack(profile, "app", "small", 19, 1);
    g_autoptr(Grouping) grouping = grouping_new(profile, &(GroupingOptions){0});
    FlameOptions options = {0, ID_NONE, .min_share = 0.01};
    g_autoptr(GArray) whole = flame_frames(grouping, &options);
    g_assert_cmpuint(whole->len, ==, 3);

    options.focus = &g_array_index(whole, FlameFrame, 2).group;
    options.focus_depth = 1;
    g_autoptr(GArray) focused = flame_frames(grouping, &options);
    g_assert_cmpuint(focused->len, ==, 3);
    const FlameFrame *tiny = &g_array_index(focused, FlameFrame, 2);
    g_assert_cmpstr(grouping_group(grouping, tiny->group)->name, ==, "tiny");
    g_assert_cmpuint(tiny->start, ==, 1000);
    g_assert_cmpuint(tiny[-1].self, ==, 19);
    g_assert_cmpuint(flame_matched(grouping, 0, "SMA"), ==, 20);
}
