/* The separate pieces of machine code that a function has, and the samples of each. */
#pragma once

#include "symbols/symbolizer.h"
#include "views/function_index.h"

typedef struct {
    const Group *holder;  /* the real function */
    const Group *inlined; /* the chosen function, if that is not the holder; or NULL */
    uint32_t code;        /* an index into the profile's code, or ID_NONE */
    GArray *locations;    /* of LocationId: those in the chosen function */
    GPtrArray *samples;   /* of const Sample: those with one of these on their stack */
    double self_share;    /* of the profile, summed over the metrics */
    double total_share;
} FunctionBody;

/* Of FunctionBody, hottest first. The profile, which is the match's, gains their code. */
GArray *function_bodies(Profile *profile, const FunctionMatch *match, Symbolizer *symbolizer);

/* The index of the location's outermost frame that is a chosen function. */
size_t function_frame_index(const FunctionMatch *match, LocationId location);
