#include "profile/time_slices.h"

#include "base/cursor.h"
#include "base/varint.h"

enum { FORMAT_VERSION = 1 };

/* So that the end of the last slice fits in 63 bits. */
#define LONGEST_SLICE_NS (INT64_MAX / MAX_TIME_SLICES)

void time_slices_free(TimeSlices *slices)
{
    g_array_unref(slices->moments);
    g_free(slices);
}

static uint64_t *sums_by_sample(const TimeSlices *slices, const Profile *profile)
{
    uint64_t *sums = g_new0(uint64_t, profile->samples->len + 1);
    for (size_t i = 0; i < slices->moments->len; i++) {
        const Moment *moment = time_slices_moment(slices, i);
        sums[moment->sample] = saturating_add(sums[moment->sample], moment->value);
    }
    return sums;
}

/* A release that does not know the part keeps it while it filters or merges the samples. */
static bool fits_samples(const TimeSlices *slices, const Profile *profile)
{
    g_autofree uint64_t *sums = sums_by_sample(slices, profile);
    for (size_t i = 0; i < profile->samples->len; i++) {
        if (sums[i] && sums[i] != profile_sample(profile, i)->value)
            return false;
    }
    return slices->moments->len > 0;
}

TimeSlices *time_slices_of(const Profile *profile)
{
    GBytes *part = profile_part(profile, TIME_SLICES_PART);
    if (!part)
        return NULL;
    Cursor bytes = cursor_over(g_bytes_get_data(part, NULL), g_bytes_get_size(part));
    if (cursor_varint(&bytes) != FORMAT_VERSION || cursor_varint(&bytes) != profile->samples->len)
        return NULL;
    g_autoptr(TimeSlices) slices = g_new(TimeSlices, 1);
    *slices = (TimeSlices){cursor_varint(&bytes), g_array_new(FALSE, FALSE, sizeof(Moment))};
    for (uint64_t slice = 0; cursor_left(&bytes) > 0;) {
        slice = saturating_add(slice, cursor_varint(&bytes));
        uint64_t sample = cursor_varint(&bytes);
        Moment moment = {slice, sample, cursor_varint(&bytes)};
        if (bytes.failed || slice >= MAX_TIME_SLICES || sample >= profile->samples->len)
            return NULL;
        g_array_append_val(slices->moments, moment);
    }
    if (slices->slice_ns == 0 || slices->slice_ns > LONGEST_SLICE_NS)
        return NULL;
    return fits_samples(slices, profile) ? g_steal_pointer(&slices) : NULL;
}

TimeSlices *time_slices_require(const Profile *profile, GError **error)
{
    TimeSlices *slices = time_slices_of(profile);
    if (!slices)
        set_error(error, ERROR_NOT_FOUND,
                  "this profile does not say when its samples were taken; give one recording, "
                  "perf.data or trace, or choose from the history with --since and --until");
    return slices;
}

static int compare_moments(const void *left_item, const void *right_item)
{
    const Moment *left = left_item;
    const Moment *right = right_item;
    if (left->slice != right->slice)
        return left->slice < right->slice ? -1 : 1;
    return (left->sample > right->sample) - (left->sample < right->sample);
}

/* Sorts the moments, and adds up those of one slice and sample. */
static void time_slices_compact(TimeSlices *slices)
{
    g_array_sort(slices->moments, compare_moments);
    Moment *moments = (Moment *)slices->moments->data;
    size_t count = 0;
    for (size_t i = 0; i < slices->moments->len; i++) {
        if (count > 0 && compare_moments(&moments[count - 1], &moments[i]) == 0)
            moments[count - 1].value = saturating_add(moments[count - 1].value, moments[i].value);
        else if (moments[i].sample != ID_NONE && moments[i].value > 0)
            moments[count++] = moments[i];
    }
    g_array_set_size(slices->moments, count);
}

static void scale_to_samples(TimeSlices *slices, const Profile *profile)
{
    g_autofree uint64_t *weight_left = sums_by_sample(slices, profile);
    g_autofree uint64_t *given = g_new0(uint64_t, profile->samples->len + 1);
    for (size_t i = 0; i < slices->moments->len; i++) {
        Moment *moment = &g_array_index(slices->moments, Moment, i);
        uint64_t *left = &weight_left[moment->sample];
        uint64_t weight = MIN(moment->value, *left);
        unsigned __int128 due =
            profile_sample(profile, moment->sample)->value - given[moment->sample];
        moment->value = weight ? (uint64_t)(due * weight / *left) : 0;
        given[moment->sample] += moment->value;
        *left -= weight;
    }
}

void time_slices_attach(TimeSlices *slices, const uint32_t *renumbered, Profile *profile)
{
    for (size_t i = 0; renumbered && i < slices->moments->len; i++) {
        Moment *moment = &g_array_index(slices->moments, Moment, i);
        moment->sample = renumbered[moment->sample];
    }
    time_slices_compact(slices);
    if (slices->moments->len == 0)
        return;
    scale_to_samples(slices, profile);
    GString *out = g_string_new(NULL);
    varint_append(out, FORMAT_VERSION);
    varint_append(out, profile->samples->len);
    varint_append(out, slices->slice_ns);
    uint32_t slice = 0;
    for (size_t i = 0; i < slices->moments->len; i++) {
        const Moment *moment = time_slices_moment(slices, i);
        varint_append(out, moment->slice - slice);
        varint_append(out, moment->sample);
        varint_append(out, moment->value);
        slice = moment->slice;
    }
    g_autoptr(GBytes) part = g_string_free_to_bytes(out);
    profile_set_part(profile, TIME_SLICES_PART, part);
}
