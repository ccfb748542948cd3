/*
 * How much faster one program is than another, from pairs of run times.
 *
 * The interval is a 95% confidence sequence for the mean log ratio (the scale-invariant mixture
 * t-test of Lai, 1976): it covers the truth at all looks together, so one may look after every
 * pair and stop at any of them. A zeroed Paired is empty and ready.
 */
#pragma once

#include <stddef.h>

typedef struct {
    size_t count;
    double mean;    /* of log(old / new) */
    double squares; /* the summed squared deviations from it */
} Paired;

/* Old time / new time - 1. With too few pairs the ends are -1 and infinity. */
typedef struct {
    double estimate;
    double low;
    double high;
} Speedup;

void paired_add(Paired *paired, double old_seconds, double new_seconds);
Speedup paired_speedup(const Paired *paired);

/* The pairs in all after which the interval would clear `bound`, if mean and spread hold; or 0. */
size_t paired_needed(const Paired *paired, double bound);
