/* Values are whole numbers, so counts with fractions are kept in parts, as a metric of that name.
 */
#pragma once

#include <stdint.h>

typedef struct {
    const char *name;
    uint64_t parts; /* of one count */
} Fraction;

/* The coarsest in which `smallest`, the least count above zero, is at least one part. */
Fraction fraction_for(double smallest);

/* The parts of the metric with this name: 1 for "samples", and 0 if it is no such metric. */
uint64_t fraction_parts(const char *metric);
