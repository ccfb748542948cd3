/*
 * Where and when a profile was recorded. Without a build id, that is all there is to tell whether
 * the file at a recorded path is the one that ran.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define FACT_HOST "host"

typedef struct {
    const char *host; /* or NULL */
    int64_t end_ns;   /* since 1970: it had ended by then; or 0 */
} RecordedRun;

/* Borrows the profile's strings. */
RecordedRun recorded_run_of(const Profile *profile);

/* For a profile that has no time of its own. The earliest bound is kept. */
void recorded_run_ended_by(Profile *profile, int64_t time_ns);

bool recorded_run_is_foreign(const RecordedRun *run);

/* Fails, with the reason, if what is at `path` here may be another file than the one that ran. */
bool recorded_run_allows(const RecordedRun *run, const char *path, GError **error);

/* When a file was last written, since 1970; 0 for a pipe, or if it is not there. */
int64_t file_written_ns(const char *path);
