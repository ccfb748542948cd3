/*
 * The first gate: the candidate does what the original does.
 * A gate that is not passed decides the job's outcome. Only faults are errors.
 */
#pragma once

#include "optimize/job.h"

/* How a command behaves with the original. */
typedef struct {
    char *const *argv;
    int exit_code;
    char *output_hash; /* NULL when the output is not compared */
    double seconds;
} Baseline;

void baseline_clear(Baseline *baseline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Baseline, baseline_clear)

/* Runs `argv` with the original; twice if its output is to be compared, to see that it repeats. */
bool baseline_take(Job *job, char *const *argv, bool with_output, Baseline *baseline,
                   GError **error);

/* Checks a later run of the baseline's command. */
bool baseline_check(Job *job, const Baseline *baseline, Side side, const Trial *trial,
                    GError **error);

/* How to run the baseline's command, so that a candidate that hangs is stopped. */
TrialCommand baseline_command(const Job *job, const Baseline *baseline);

/* Compares a run of the candidate with the baseline. */
bool gate_same_output(Job *job, const Baseline *baseline, GError **error);

/* Runs the user's test. */
bool gate_test(Job *job, GError **error);
