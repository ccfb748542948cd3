/* Which functions take more or less time in the new build, by their times as measured. */
#pragma once

#include "trace/compare/sides.h"

typedef struct {
    /* Own time; or total time if the runs were traced differently, so that own time differs. */
    Figure figure;
    bool is_per_call; /* for runs on different inputs */
} ShiftKind;

/*
 * An array of MovedFunction: those of `names` whose shift is significant, largest first. `strata`
 * is of Stratum, with traced runs only.
 */
GArray *shifts_find(const GArray *strata, const GPtrArray *names, ShiftKind kind,
                    double significance);
