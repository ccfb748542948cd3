/*
 * The functions' own time, cut into the smallest parts that two builds can be compared by: each
 * segment that every run has and both builds make equally often, the rest of each function's self
 * time, and its waiting. So the parts add up to the same whole whether or not the runs have
 * segments.
 */
#pragma once

#include "trace/compare/sides.h"

/* One part on one input. */
typedef struct {
    size_t stratum;
    GArray *nanoseconds[BUILDS]; /* a series, by run */
    double typical[BUILDS];      /* its median */
    GArray *logs[BUILDS];        /* of the nanoseconds */
} PartTimes;

typedef enum { PART_SEGMENT, PART_REST, PART_WAITING } PartKind;

typedef struct {
    PartKind kind;
    Segment segment; /* of other kinds than PART_SEGMENT, only its function is set */
    GArray *times;   /* of PartTimes, for the inputs on which it takes a telling time */
} Part;

/*
 * An array of Part, in which those of one function are together. `strata` is of Stratum, each one
 * input's traced runs, and `names` has all their functions, in order. A segment that is in too few
 * runs to reach `significance` stays in the rest.
 */
GPtrArray *parts_list(const GArray *strata, const GPtrArray *names, double significance);
