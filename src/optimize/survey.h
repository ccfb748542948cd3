/* Which binaries a workload spends its time in, and which of them to optimize. */
#pragma once

#include "optimize/pipeline.h"

/*
 * Records the workload, several times if it is short. The first run's output goes to `output_fd`.
 * `options->path` is not used.
 */
Profile *survey_record(const OptimizeOptions *options, int output_fd, GError **error);

typedef enum { STANDING_CHOSEN, STANDING_INELIGIBLE, STANDING_PASSED_OVER } SurveyStanding;

typedef struct {
    const char *path; /* the profile's string */
    uint64_t samples;
    uint64_t branches;
    double share;
    SurveyStanding standing;
    const char *reason; /* static; NULL for a chosen one */
} Surveyed;

/* Of Surveyed, hottest first, with the `top` hottest eligible ones chosen. */
GArray *survey_choose(const Profile *profile, size_t top, const Monitor *monitor, GError **error);
