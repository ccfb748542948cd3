/* How much moves, and why the rest stays. */
#pragma once

#include "rewrite/code/counts.h"

typedef struct {
    Obstacle obstacle;
    size_t functions;
    double share;
    const Function *largest; /* by the same measure; NULL for code outside all functions */
} Share;

/* Of Share: what moved, and then each reason for staying, largest first. */
GArray *shares_of_time(const Program *program, const GPtrArray *bodies, const Heat *heat);

/* The same by bytes of code, if every function were hot. */
GArray *shares_of_code(const Program *program);

/* A line for each. */
char *shares_describe(const Program *program, const GArray *shares);
