/* How a workload behaves with the originals, and whether a later run does the same. */
#pragma once

#include "optimize/behaviour.h"
#include "optimize/testbed.h"
#include "optimize/verdict.h"

typedef struct {
    Workload workload;
    Behaviour *expected;
    unsigned runs;
    double seconds;
    bool has_figure; /* a number in its output decides, and not its time */
    Members ran;
    char *advice; /* on a first guess; or NULL */
} Baseline;

/* Runs the workload once. It is an error if the original cannot serve as a measure. */
Baseline *baseline_take(const Testbed *testbed, const Workload *workload, GError **error);
void baseline_free(Baseline *baseline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Baseline, baseline_free)

/*
 * Runs it once more, and expects from then on only what repeats. That also leaves the original's
 * output in place. `result` is undecided if not even the way that it ends repeats.
 */
bool baseline_repeat(Baseline *baseline, const Testbed *testbed, GateResult *result,
                     GError **error);

/* How to run it with a variant, so that a candidate that hangs is stopped. */
RunRequest baseline_request(const Baseline *baseline, const Variant *variant);

/* A run, seen as the gates see it. */
typedef struct {
    Reading reading;
    Behaviour *behaviour; /* NULL if it ended in another way than the original */
    char *fault;          /* how it ended, failed or left out a figure; or NULL */
} Observation;

void observation_clear(Observation *observation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Observation, observation_clear)

bool baseline_observe(const Baseline *baseline, const Testbed *testbed, const Run *run,
                      Observation *observation, GError **error);

/* The results of a run that went wrong with a candidate, and of one with the original. */
GateResult result_of_wrong_candidate(const char *fault);
GateResult result_of_unsteady_original(const char *fault, const char *remedy);

/* For a member that the workload did not run. */
GateResult result_of_never_mapped(const Baseline *baseline, const Testbed *testbed, size_t place);
