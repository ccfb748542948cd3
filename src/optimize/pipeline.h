/*
 * The way from one installed binary to a verdict: eligibility, a profile, BOLT, and the gates.
 * It never changes the installed file, and needs no store. docs/optimize.md describes the steps.
 */
#pragma once

#include "base/child.h"
#include "base/file.h"
#include "optimize/rewrite.h"
#include "profile/profile.h"
#include "store/attempts.h"

typedef enum {
    VERDICT_ACCEPTED,
    VERDICT_REJECTED,
    VERDICT_UNDECIDED,
    VERDICT_UNVERIFIED, /* there was nothing to time */
    VERDICT_INELIGIBLE,
} Verdict;

const char *verdict_name(Verdict verdict);

/* Zero is the default of every field but `path`. */
typedef struct {
    const char *path;     /* the installed file: absolute, without symlinks */
    const char *original; /* the file to start from, when `path` is deployed or not here */

    /* The first of these three that is set gives the candidate. */
    const char *candidate;  /* a ready one, which only goes through the gates */
    const Profile *profile; /* of the original, or with branches of `optimized` */
    char *const *workload;  /* run to take a profile */
    const char *optimized;  /* an earlier candidate that `profile` may be of; default: `path` */
    const char *source;     /* "auto" (default), "branches", "instrument" or "samples" */

    /* Run as `test ORIGINAL CANDIDATE`. Default: the workload's (or bench's) output must match. */
    char *const *test;
    char *const *bench; /* what is timed; default: the workload */
    bool duet;
    double budget;          /* seconds of timing; default: 120, or what the fewest pairs take */
    double training_budget; /* seconds after which the workload is not run again; default: 60 */
    double test_time_limit; /* default: 10 minutes */
    double run_time_limit; /* for the original; default: none. A candidate gets 10 times its time */

    BoltOptions bolt;
    /* For every child. Only `envp`, `directory`, `user` and `nice` are used. */
    ChildOptions children;
    const char *input;          /* the file that each run of the workload or bench reads */
    const char *scratch_parent; /* default: the temporary directory; `user` must reach it */
    const Monitor *monitor;
} OptimizeOptions;

typedef struct {
    Verdict verdict;
    bool broke;            /* rejected because no candidate could be made, not by a gate */
    const char *candidate; /* a file that lives as long as the outcome; NULL if none was made */
    const char *tested;    /* how it was shown to be correct, in words; or NULL */
    Attempt attempt;       /* the reason, the hashes, the figures and the logs */
    Profile *training;     /* the recording that BOLT got, if one was taken here */

    Scratch *scratch;
    GStringChunk *strings;
    GArray *pairs; /* of TimePair */
} Outcome;

/* NULL only for cancellation and for faults that say nothing about the binary. */
Outcome *optimize_binary(const OptimizeOptions *options, GError **error);

Outcome *outcome_new(const char *path);
void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)

/* A copy of `text` that lives as long as the outcome. NULL stays NULL. */
const char *outcome_keep(Outcome *outcome, const char *text);
void outcome_decide(Outcome *outcome, Verdict verdict, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Adds the candidate, the recording and the attempt to the store, and sets `attempt.id`. */
bool outcome_store(Outcome *outcome, Store *store, GError **error);
