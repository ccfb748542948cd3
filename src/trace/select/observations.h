/* An experiment as columns of numbers, with one row for each input. */
#pragma once

#include "trace/run/experiment.h"

typedef struct {
    const char *name;
    const char *library;
    double *calls;
    double *seconds; /* total */
} FunctionColumn;

/* Borrows the runs. */
typedef struct {
    size_t rows;
    GPtrArray *inputs;     /* each input's traced runs */
    double *plain_seconds; /* typical */
    double *fastest_seconds;
    GArray *functions; /* of FunctionColumn: those that uftrace can be told to patch */
    double all_calls;  /* of every function, over all rows */
    double call_seconds;
    double startup_seconds;
    double overhead_percent;
} Observations;

/* From the latest build that was traced without a selection. */
Observations *observations_new(const GPtrArray *runs, GError **error);
void observations_free(Observations *observations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Observations, observations_free)
