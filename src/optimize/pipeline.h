/*
 * The one way from a workload to a verdict: eligibility, a profile, the rewrite, and the gates. It
 * never changes an installed file. docs/optimize.md describes the steps.
 */
#pragma once

#include "optimize/options.h"
#include "optimize/target.h"
#include "optimize/verdict.h"
#include "store/attempts.h"

/* The answer for one target. */
typedef struct {
    Verdict verdict;
    bool broke;            /* rejected because no candidate could be made, not by a gate */
    const char *candidate; /* a file that lives as long as the optimization; or NULL */
    const char *original;  /* likewise, if the candidate was made here from a profile */
    Attempt attempt;       /* the reason, the hashes, the figures and the logs */
} BinaryResult;

typedef struct OptimizationState OptimizationState;

typedef struct {
    BinaryResult *results; /* in the order of the targets */
    size_t count;
    OptimizationState *state;
} Optimization;

/*
 * The targets are a set, the hottest first: their candidates are timed and accepted together. NULL
 * only for cancellation and for faults that say nothing about the binaries.
 */
Optimization *optimize(const OptimizeOptions *options, const Target *const *targets, size_t count,
                       GError **error);
void optimization_free(Optimization *optimization);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Optimization, optimization_free)

/* Whether the pipeline would do more with it than call it ineligible. */
bool optimize_takes(const OptimizeOptions *options, const Target *target);

/* Adds the candidates, their originals, the recording and the attempts to the store, and sets each
 * `attempt.id`. */
bool optimization_store(Optimization *optimization, Store *store, GError **error);

/* Only the original, for a caller that stores the rest itself. */
bool optimization_store_original(const BinaryResult *result, Store *store, GError **error);
