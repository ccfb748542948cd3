/*
 * How a part's time follows the run's pace and the probe. The two differ: most parts are short and
 * wait for memory, while the probe computes, as a program's main loop often does.
 */
#pragma once

#include "trace/compare/pace.h"

/* A wait may be for a clock, which ignores the pace, or for another thread, which follows it. */
#define WAITING_SLOPE 0.5

typedef struct {
    double pace;
    double probe;
} Slopes;

/* From how runs of one build on one input differ. `all_paces` is of Paces, by stratum. */
Slopes slopes_fit(const Part *part, const GArray *all_paces);

/* A series with the log of the part's time in each run, less what the slopes explain. */
GArray *slopes_apply(Slopes slopes, const PartTimes *times, const Paces *paces, int build);
