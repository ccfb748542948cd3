/* The runs of the two builds that are compared. */
#pragma once

#include "trace/compare/compare.h"
#include "trace/compare/strata.h"

typedef struct {
    const TraceRun *latest;
    GPtrArray *runs;   /* of one build, that succeeded */
    GPtrArray *inputs; /* the same, by input */
    const char *tracing;
} Side;

/* One input on both builds, one right after the other. */
typedef struct {
    const TraceRun *old;
    const TraceRun *new;
} RunPair;

/* Borrows the runs. */
typedef struct {
    Side old;
    Side new;
    size_t new_failures;
    GArray *shared_inputs; /* of Stratum; not all of their runs are traced */
    GArray *pairs;         /* of RunPair; NULL unless the builds took turns */
} Sides;

/* The two arrays may be the same. `sides` is zeroed before, and needs clearing even on failure. */
bool sides_take(Sides *sides, const GPtrArray *old_runs, const GPtrArray *new_runs,
                const CompareOptions *options, GError **error);
void sides_clear(Sides *sides);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sides, sides_clear)
