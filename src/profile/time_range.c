#include "profile/time_range.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/calls.h"
#include "profile/merge.h"
#include "profile/recorded_time.h"
#include "profile/time_slices.h"

#include <math.h>

static bool parse_end(char *text, uint64_t *ns, GError **error)
{
    double seconds;
    if (!*g_strstrip(text))
        return true;
    if (!text_parse_duration(text, &seconds, error))
        return false;
    *ns = (uint64_t)llround(seconds * NS_PER_SECOND);
    return true;
}

bool time_range_parse(const char *text, TimeRange *range, GError **error)
{
    g_auto(GStrv) ends = g_regex_split_simple("\\.\\.|-|–", text, G_REGEX_RAW, 0);
    if (g_strv_length(ends) != 2)
        return fail(error, ERROR_USAGE,
                    "'%s' is not a range of time; write it like 1.5..2, 200ms..250ms or 30..",
                    text);
    *range = (TimeRange){0, UINT64_MAX};
    if (!parse_end(ends[0], &range->from_ns, error) || !parse_end(ends[1], &range->to_ns, error))
        return false;
    return range->from_ns < range->to_ns ||
           fail(error, ERROR_USAGE, "the range '%s' does not end after it starts", text);
}

/* Drops the moments outside the range, and returns each sample's value within it. */
static uint64_t *keep_range(TimeSlices *slices, const TimeRange *range, size_t sample_count)
{
    uint64_t *values = g_new0(uint64_t, sample_count + 1);
    for (size_t i = 0; i < slices->moments->len; i++) {
        Moment *moment = &g_array_index(slices->moments, Moment, i);
        uint64_t middle = moment->slice * slices->slice_ns + slices->slice_ns / 2;
        if (middle < range->from_ns || middle >= range->to_ns)
            moment->value = 0;
        values[moment->sample] += moment->value;
    }
    return values;
}

static bool has_value(const Profile *profile G_GNUC_UNUSED, const Sample *sample,
                      void *data G_GNUC_UNUSED)
{
    return sample->value > 0;
}

Profile *time_range_apply(const TimeRange *range, const Profile *profile)
{
    g_autoptr(TimeSlices) slices = time_slices_of(profile);
    Profile *kept = profile_new();
    if (!slices)
        return kept;
    size_t count = profile->samples->len;
    uint64_t end =
        (time_slices_moment(slices, slices->moments->len - 1)->slice + 1) * slices->slice_ns;
    g_autofree uint64_t *values = keep_range(slices, range, count);
    g_autoptr(GArray) samples = g_array_copy(profile->samples);
    for (size_t i = 0; i < count; i++) {
        Sample *sample = &g_array_index(samples, Sample, i);
        if (values[i] < sample->value)
            sample->count =
                llround((double)sample->count * (double)values[i] / (double)sample->value);
        sample->value = values[i];
    }
    g_autoptr(Profile) parts = profile_new();
    for (GTreeNode *node = g_tree_node_first(profile->parts); node; node = g_tree_node_next(node))
        profile_set_part(parts, g_tree_node_key(node), g_tree_node_value(node));
    g_tree_remove(parts->parts, CALLS_PART);

    /* A shallow copy, whose new part must not leave its name among the original's strings. */
    Profile view = *profile;
    view.samples = samples;
    view.parts = parts->parts;
    view.strings = parts->strings;
    time_slices_attach(slices, NULL, &view);
    profile_merge(kept, &view, &(MergeOptions){.keep_sample = has_value, .without_branches = true});
    end = MIN(MAX(end, (uint64_t)profile->duration_ns), range->to_ns);
    profile_set_recorded_ns(kept, end - MIN(range->from_ns, end));
    return kept;
}
