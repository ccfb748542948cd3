/*
 * Which functions moved between builds that ran the same inputs with the same tracing. Each part of
 * a run is set against the run's pace. That shows a small change through much noise, and hides one
 * that all parts share.
 */
#pragma once

#include "trace/compare/sides.h"

/* An array of MovedFunction, largest slowdown first. `strata` is as for parts_list(). */
GArray *paced_shifts_find(const GArray *strata, const GPtrArray *names, double significance);
