/*
 * Whether a profile is of one piece of work or of a period of time, and how long it was recording.
 * Both are kept as facts, and so go wherever the profile goes.
 */
#pragma once

#include "profile/profile.h"

/* True where the clock or the user ended it, and false for a command that ran to its end. */
bool profile_is_timed(const Profile *profile);
void profile_set_timed(Profile *profile, bool is_timed);

/* Without gaps, and summed over the recordings and hosts that it was merged from; 0 if not known.
 */
int64_t profile_recorded_ns(const Profile *profile);
void profile_set_recorded_ns(Profile *profile, uint64_t recorded_ns);
