/* Which functions take more or less time in the new build. */
#pragma once

#include "measure/trace/compare.h"

/* Traced runs of the two builds that may be compared with each other; neither array is empty. */
typedef struct {
    GPtrArray *old_runs;
    GPtrArray *new_runs;
} Stratum;

typedef enum {
    /*
     * Own time, less the pace of the run that it was part of. A machine that slows down slows all
     * functions of a run, so this sees a small change through much noise; it cannot see a change
     * that all functions share. The runs of a stratum must have one input and one tracing.
     */
    SHIFT_AGAINST_PACE,
    SHIFT_OF_OWN,
    /* For runs that were traced differently, in which self time does not mean the same. */
    SHIFT_OF_TOTAL,
    /* For runs on different inputs. */
    SHIFT_PER_CALL,
} ShiftKind;

/* An array of MovedFunction: those of `names` whose shift is significant, largest first. */
GArray *shifts_find(const GArray *strata, const GPtrArray *names, ShiftKind kind,
                    double significance);
