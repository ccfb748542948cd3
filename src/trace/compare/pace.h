/*
 * How slow the machine was during each traced run, judged by the run's own parts. A slow spell
 * slows them all, while a change of the program slows a few, so a median over them tells the two
 * apart.
 */
#pragma once

#include "trace/compare/parts.h"

/* A run, and the run of the other build that met the machine in the most similar state. */
typedef struct {
    size_t runs[BUILDS]; /* places in the stratum */
    double gap;          /* between the states: a logarithm, never negative */
} Match;

/* Of one input. */
typedef struct {
    GArray *logs[BUILDS];   /* a series with each run's pace, about the mean of both builds' */
    GArray *probes[BUILDS]; /* the same for the probe, as measured */
    GArray *matches;        /* of Match: one for each run */
} Paces;

/* An array of Paces, one for each Stratum of `strata`. `voters` is from parts_list(). */
GArray *paces_find(const GArray *strata, const GPtrArray *voters);
