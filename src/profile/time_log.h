/* Gathers time slices as a recording goes on, in bounded memory. Times may come in any order. */
#pragma once

#include "profile/profile.h"

typedef struct TimeLog TimeLog;

/* `start` is the time at which the recording began, in nanoseconds on the caller's clock. */
TimeLog *time_log_new(uint64_t start);
void time_log_free(TimeLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TimeLog, time_log_free)

/* Spreads `value` evenly from `from` to `to`, which may be equal. Keys should be dense. */
void time_log_add(TimeLog *log, uint32_t key, uint64_t from, uint64_t to, uint64_t value);

/* Adds the sample to the profile, and logs it under its index there. `log` may be NULL. */
void time_log_add_sample(TimeLog *log, Profile *profile, const Sample *sample, uint64_t from,
                         uint64_t to);

/*
 * Call it once, when the profile has all its samples. `sample_of_key` is as for
 * time_slices_attach(). `log` may be NULL.
 */
void time_log_attach(TimeLog *log, const uint32_t *sample_of_key, Profile *profile);
