/* A NUMA profile's functions, ranked by any one metric or sum of metrics. */
#pragma once

#include "views/numa/index.h"

typedef struct {
    NumaSide side;
    unsigned metrics; /* a bit for each NumaMetric that is summed */
    bool adds_without_address;
} NumaMeasure;

/* `name` is a metric's, or one of the sums in docs/web.md; NULL is "allAccesses". */
bool numa_measure_parse(const char *name, NumaSide side, NumaMeasure *measure, GError **error);

/* The names that that takes, from 0; NULL past the last. */
const char *numa_measure_name(size_t index);

/*
 * One object: "total", the "parts" of the measure, "rows" and "left_out". A row is a function of
 * one binary, with its worst line. `search` may be NULL. Returns how many are left out.
 */
size_t numa_write_functions(Json *json, const NumaIndex *index, const NumaMeasure *measure,
                            const char *search, size_t limit);
