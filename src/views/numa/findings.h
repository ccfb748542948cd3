/* The patterns that `numa report` names, each with a remedy. */
#pragma once

#include "views/numa/report.h"

typedef struct {
    const char *kind; /* one of those in docs/numa.md */
    char *text;
    const char *remedy;
} NumaFinding;

/* Of NumaFinding. */
GArray *numa_findings(const NumaReport *report);
