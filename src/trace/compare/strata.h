/* Runs of the two builds, in groups whose members may be compared with each other. */
#pragma once

#include "trace/run/experiment.h"

enum { OLD, NEW, BUILDS };

/* Borrows the runs. Neither array is empty. */
typedef struct {
    GPtrArray *runs[BUILDS];
} Stratum;

/* An empty array of Stratum that owns their arrays. */
GArray *strata_new(void);

/* Adds the runs of `all` that were traced as given, if both builds have some. */
void strata_add_traced(GArray *strata, const Stratum *all, const char *const tracing[BUILDS]);

/* These add up one typical run of each stratum. */
double strata_figure(const GArray *strata, int build, const char *function, Figure which);
double strata_calls_change_percent(const GArray *strata, const char *function);
/* Of the old build: the time that changes of this figure are a share of. */
double strata_run_nanoseconds(const GArray *strata, Figure which);
