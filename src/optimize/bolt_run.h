/* Running llvm-bolt under limits, and around the functions that it chokes on. */
#pragma once

#include "optimize/job.h"

typedef struct {
    const char *program; /* default: the job's */
    const char *input;
    const char *output; /* the name of a file in the job's work folder */
    char *const *flags;
} BoltRun;

/*
 * Returns the output's path, and in `log`, which may be NULL, the messages of the run that made
 * it. Every run's messages are added to the job's log. Fails with ERROR_LIMIT when BOLT ran out of
 * time or memory, and with ERROR_UNSUPPORTED when it could not do the work.
 */
char *bolt_run(Job *job, const BoltRun *run, char **log, GError **error);
