/* What `optimize`, the daemon and a fleet's worker each gather, to ask for a verdict. */
#pragma once

#include "optimize/builds.h"
#include "optimize/hooks.h"
#include "rewrite/rewriter.h"
#include "store/store.h"
#include "trial/meter.h"

/* Copies of one file can differ by nearly this much, so a smaller gain proves nothing. */
#define DEFAULT_MIN_GAIN 0.03

/* Zero is the default of every field but `min_gain`. */
typedef struct {
    /* The first of these three that is set gives the candidates. */
    char *const *candidates; /* ready ones, one for each target, which only go through the gates */
    const Profile *profile;  /* of the originals, of earlier builds, or of rewrites of either */
    Workload workload;       /* run to take a profile, and compared; its command may be NULL */
    const char *source;      /* "auto" (default), "branches", "instrument" or "samples" */
    BuildSources builds;     /* where the other files are that `profile` is of */
    bool candidates_are_rewrites; /* of another machine's making, and must pass the check here */
    bool takes_unchecked;         /* the user will use a rewrite even if it cannot be checked */

    /* Run as `test ORIGINAL CANDIDATE`. Default: the workload must behave as with the original. */
    char *const *test;
    const Hooks *hooks; /* gives each target's test instead */

    char *const *bench; /* timed in the place of the workload's command */
    bool skips_timing;
    MeterOptions meter;
    bool duet;
    double min_gain; /* 0.03 is 3% */

    double budget;          /* seconds of timing; default: 120, or what the fewest pairs take */
    double training_budget; /* seconds after which the workload is not run again; default: 60 */
    double test_time_limit; /* default: 10 minutes */

    BoltOptions bolt;
    /* For the user's commands. Only `envp`, `directory`, `user` and `nice` are used. */
    ChildOptions children;
    const char *scratch_parent; /* default: the temporary directory; `user` must reach it */
    bool advises; /* a person is watching: notice a first guess, and warn of a thin profile */
    const Monitor *monitor;
} OptimizeOptions;

/* What is profiled and compared: the workload or else the benchmark. The command may be NULL. */
static inline Workload options_workload(const OptimizeOptions *options)
{
    Workload workload = options->workload;
    workload.command = workload.command ? workload.command : options->bench;
    return workload;
}

/* What is timed: the benchmark or else the workload. */
static inline Workload options_benchmark(const OptimizeOptions *options)
{
    Workload workload = options->workload;
    workload.command = options->bench ? options->bench : workload.command;
    return workload;
}
