/* The CPU time that a target used and that no sample stands for, as a row of its own. */
#pragma once

#include "base/monitor.h"
#include "events/records.h"
#include "profile/profile.h"

#define NOT_SAMPLED_NAME "[not sampled]"

/* What is known of why. Starts as zeros. */
typedef struct {
    bool lacks_kernel;
    bool lacks_short_tasks;
    uint32_t detached_pid; /* of a process whose events the kernel took away, or 0 */
    char detached_name[sizeof "fifteen letters"];
} NotSampledCauses;

/* Takes each record that is no sample, while the target is sampled task by task. */
void not_sampled_observe(NotSampledCauses *causes, const PerfRecord *record);

/* Adds what the samples of the profile's one metric lack of `used`, if that is more than chance. */
void not_sampled_add(Profile *profile, uint64_t used, uint64_t period,
                     const NotSampledCauses *causes);

/* Says why, if the row is a large one. */
void not_sampled_warn(const Profile *profile, const Monitor *monitor);
