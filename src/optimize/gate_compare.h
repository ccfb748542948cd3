/* The default gate of correctness: with the candidates, the workload does what it did before. */
#pragma once

#include "optimize/baseline.h"

typedef enum {
    COMPARE_ENDING,      /* a test has vouched for the rest */
    COMPARE_EVERYTHING,  /* the output and the written files too */
    COMPARE_BUT_TIMINGS, /* for a checked rewrite, which need not repeat what the original does not
                          */
} Strictness;

typedef struct {
    GateResult result;
    Members ran;
    OutputComparison output; /* what later runs are held to */
} Comparison;

/*
 * Whatever differs is tried on the original again before it is held against the candidate, so
 * `baseline` may come to expect less. Files that a wrong candidate has spoiled are put back.
 */
bool gate_compare(const Testbed *testbed, Baseline *baseline, const Variant *variant,
                  Strictness strictness, Comparison *comparison, GError **error);

/* Runs the original again if that is still needed. `result` is undecided if it cannot serve. */
bool gate_compare_prepare(const Testbed *testbed, Baseline *baseline, Strictness strictness,
                          GateResult *result, GError **error);
