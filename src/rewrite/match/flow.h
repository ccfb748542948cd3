/* How often a function's blocks and edges ran: read from a profile, inferred, and written back. */
#pragma once

#include "formats/bolt/code_profile.h"
#include "rewrite/match/shape.h"

/* One for each block of a Shape. */
typedef struct {
    double count;
    double taken; /* the rest of `count` goes on to the block's `next` */
    bool has_count;
    bool has_taken;
} BlockFlow;

void flow_add_range(const Shape *shape, BlockFlow *flows, AddressPair range);
void flow_add_branch(const Shape *shape, BlockFlow *flows, AddressPair branch);

/* Fills in what is not known, so that what flows into a block flows out again. */
void flow_infer(const Shape *shape, BlockFlow *flows);

/* Adds the ranges, and all branches and calls but the indirect ones. */
void flow_write(const Shape *shape, const BlockFlow *flows, CodeProfile *profile);
