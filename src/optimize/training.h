/* Getting the profile that BOLT works from. Each way to get one is a function of this shape. */
#pragma once

#include "optimize/job.h"

typedef struct {
    const char *source; /* "branches", "instrument" or "samples" */
    TrainingFile file;
} Training;

void training_clear(Training *training);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Training, training_clear)

/* From the given profile, or else from the workload by the best way that works. */
bool training_get(Job *job, Training *training, GError **error);

/* A usage error unless `source` is NULL, "auto" or a way's name. */
bool training_check_source(const char *source, GError **error);

/* The ways. One that fails with ERROR_DENIED or ERROR_UNSUPPORTED leaves it to the next. */
bool train_by_branches(Job *job, Training *training, GError **error);
bool train_by_instrumenting(Job *job, Training *training, GError **error);
bool train_by_samples(Job *job, Training *training, GError **error);
bool train_from_profile(Job *job, const Profile *profile, Training *training, GError **error);

/* Makes `content`, which it takes, the training file. */
bool training_set(Training *training, TrainingFormat format, GBytes *content);
