/* Finding a sample in a profile's index of them. */
#pragma once

#include "profile/profile.h"

static inline uint64_t sample_key(const Sample *sample)
{
    return (uint64_t)sample->stack << 32 | sample->labels;
}

/* The index of the one with the same stack, labels and metric; or ID_NONE. */
static inline uint32_t profile_find_sample(const Profile *profile, const Sample *sample)
{
    return id_table_find(&profile->sample_index, sample_key(sample), sample->metric);
}
