/* Whether a new build is slower than a baseline. docs/internals.md gives the method. */
#pragma once

#include "stats/rank.h"
#include "trace/compare/moved.h"
#include "trace/run/experiment.h"
#include "trace/select/selection.h"

typedef struct {
    double threshold_percent; /* of the run time: less is no regression */
    double significance;
    BuildFilter old_build;
    BuildFilter new_build;
} CompareOptions;

typedef enum { TRACE_UNCHANGED, TRACE_REGRESSED, TRACE_IMPROVED } TraceVerdict;

/* Borrows the runs. */
typedef struct {
    TraceVerdict verdict;
    const char *reason;
    TraceBuild old_build;
    TraceBuild new_build;
    size_t inputs;
    size_t old_runs;
    size_t new_runs;
    size_t new_failures;
    bool has_same_inputs;
    bool has_same_tracing;
    bool took_turns;
    bool baseline_lacks_segments; /* that the new build has */

    double slowdown_percent; /* of the whole run, as measured */
    double p_value;          /* of the test that decided */
    double delta;
    RankResult time_test;
    double noise_percent;     /* a change of the whole run that the machine alone may cause */
    double work_percent;      /* the model's time for the new calls over that for the old */
    double off_model_percent; /* the new build's time over the model's */
    double moved_percent;     /* the sum of the functions' `run_percent` */
    GArray *moved;            /* of MovedFunction, largest slowdown first */
} TraceComparison;

/*
 * Of each side, takes the latest build that its filter allows. The two arrays may be the same.
 * `selection` may be NULL if both builds ran the same inputs.
 */
TraceComparison *trace_compare(const GPtrArray *old_runs, const GPtrArray *new_runs,
                               const Selection *selection, const CompareOptions *options,
                               GError **error);
void trace_comparison_free(TraceComparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceComparison, trace_comparison_free)
