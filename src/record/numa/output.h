/* A finished recording as numaprof's version 2 JSON. */
#pragma once

#include "base/json.h"
#include "record/numa/tally.h"
#include "symbols/symbolizer.h"

typedef struct {
    const NumaTally *tally;
    const Profile *places; /* named; the tally's locations are its */
    Symbolizer *symbolizer;
    char *const *command;
    uint64_t start_time; /* monotonic */
} NumaOutput;

GBytes *numa_output_write(const NumaOutput *output);

/* Its "symbols", "instructions", "allocs" and "unrecovered". */
void numa_output_code(const NumaOutput *output, Json *json);
