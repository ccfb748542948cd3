/*
 * How slow the machine was during each traced run, judged by the run's own parts. A slow spell
 * slows them all, while a change of the program slows a few, so a median tells the two apart.
 */
#pragma once

#include "trace/compare/parts.h"

/*
 * A series with the log of each run's pace, about the middle of both builds'. `input` is a place in
 * `strata`, and `parts` is from parts_list().
 */
GArray *pace_of_runs(const GArray *strata, const GPtrArray *parts, size_t input, int build);
