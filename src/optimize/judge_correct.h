/* Takes the candidates of a set through the gates of correctness. */
#pragma once

#include "optimize/findings.h"
#include "optimize/gate_compare.h"

/* Those of the workload and of the benchmark. Either may be NULL; they may be one. */
typedef struct {
    Baseline *workload;
    Baseline *benchmark;
} Baselines;

void baselines_clear(Baselines *baselines);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Baselines, baselines_clear)

/*
 * Tries the commands on the originals. This comes first, so that a command that cannot serve as a
 * gate wastes no rewrite. `will_be_checked`: the candidates will be checked rewrites.
 */
bool judge_originals(const Testbed *testbed, bool will_be_checked, Baselines *baselines,
                     Findings *findings, GError **error);

/* Each test, and then the comparison. Sets what the benchmark's output is to be held to. */
bool judge_correctness(const Testbed *testbed, const Variant *candidates, Members checked,
                       Baselines *baselines, Findings *findings, OutputComparison *timed_output,
                       GError **error);

/* Runs the originals once more if the commands write files, so that those are the original's. */
bool leave_original_output(const Testbed *testbed, const Baselines *baselines, GError **error);
