/*
 * What a run on each input takes at the machine's average pace. A shared machine can halve its
 * speed for minutes, so the fastest of a few runs says more about luck than about the input.
 */
#pragma once

#include "trace/run/experiment.h"

/* Seconds for each array of runs in `inputs`; NaN where none has that time. The caller frees it. */
double *typical_seconds(const GPtrArray *inputs, RunTime which);
