/* Functions whose time differs between two builds. */
#pragma once

#include "measure/trace/experiment.h"

/* Nanoseconds in a run: below the first a function's time is mostly noise; the second is for 0. */
enum { MOVED_LEAST_TIME = 20000, MOVED_TIME_FLOOR = 100 };

typedef struct {
    const char *name;
    double change_percent;       /* of its own time */
    double run_percent;          /* the same change, as a share of the whole run */
    double calls_change_percent; /* NaN if the inputs differ */
    double p_value;              /* adjusted for the number of functions tested */
    double delta;
} MovedFunction;

/* A series with the log of the function's time in each run. */
GArray *moved_log_times(const GPtrArray *runs, const char *name, Figure figure, bool is_per_call);

/*
 * Keeps those that are significant by Holm's method, so that testing many functions raises no more
 * false alarms than testing one. The largest slowdown comes first.
 */
void moved_keep_significant(GArray *functions, double significance);
