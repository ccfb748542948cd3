/* Functions whose time differs between two builds. */
#pragma once

#include "trace/run/experiment.h"

/* Nanoseconds that are added to a time, so that 0 has a logarithm. */
enum { MOVED_TIME_FLOOR = 100 };

typedef struct {
    const char *name;
    double added;                /* nanoseconds, over the runs that were compared */
    double change_percent;       /* `added`, as a share of its own time */
    double run_percent;          /* and of the whole run */
    double calls_change_percent; /* NaN if the inputs differ */
    double p_value;              /* adjusted for the number of tests */
    double delta;
    /* The traced calls that most of the change lies between. Each may be NULL. */
    const char *after;
    const char *before;
} MovedFunction;

/* Adjusts the p-values for their number. One of 1 is of a function that had nothing to test. */
void moved_keep_significant(GArray *functions, double significance);

/* Sets the shares of the run, and puts the largest slowdown first. */
void moved_rank(GArray *functions, double run_nanoseconds);
