/*
 * The difference between two builds that took turns. Both met the same machine, so a rank test of
 * the pairs is valid as it stands, and the probe only serves to make the noise smaller.
 */
#pragma once

#include "trace/compare/sides.h"

typedef struct {
    RankResult test;
    double shift; /* the log of the new time over the old */
} Difference;

/* Of whole runs. `pairs` is of RunPair. */
Difference turns_compare_runs(const GArray *pairs);

/* An array of MovedFunction: those of `names` whose own time differs significantly. */
GArray *turns_find_moved(const GArray *pairs, const GPtrArray *names, double significance);
