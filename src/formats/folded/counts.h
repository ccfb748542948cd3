/*
 * Folded stacks do not say what they count: samples, or the time, events or bytes that were summed.
 * Only samples have a known noise, so the numbers themselves must show which they are.
 */
#pragma once

#include "profile/profile.h"

/*
 * For a profile with one metric and only values: gives each sample its count if the values are
 * samples, or multiples of one sampling period. Otherwise marks the metric as without counts.
 */
void folded_infer_counts(Profile *profile);
