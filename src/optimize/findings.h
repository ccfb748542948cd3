/* What has been found out about each member so far. Private to src/optimize. */
#pragma once

#include "optimize/timing.h"

/* The timing that a member's verdict rests on. */
typedef struct {
    Speedup speedup;
    GArray *pairs; /* of TimePair; NULL if it was not timed */
    char *figures;
} Measured;

typedef struct {
    GateResult gates[GATE_COUNT];
    char *test_output;
    Measured measured;
} Finding;

typedef struct {
    Finding of[MOST_MEMBERS];
    Members open; /* those that are still in the running */
} Findings;

void findings_clear(Findings *findings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Findings, findings_clear)

/* Gives these members a copy of a gate's result. */
void findings_note(Findings *findings, Members members, Gate gate, const GateResult *result);

/* The same, and takes them out of the running unless the gate was passed or not run. */
void findings_apply(Findings *findings, Members members, Gate gate, const GateResult *result);

void findings_note_timing(Findings *findings, Members members, const Timing *timing,
                          const Contest *contest);
