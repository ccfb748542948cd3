/* The order of the new code: parts of functions, each a list of blocks. */
#pragma once

#include "rewrite/code/body.h"

typedef struct {
    uint32_t function;
    GArray *blocks; /* of uint32_t */
} Part;

/* Of Part. */
GArray *layout_new(void);

/* Valid until the next one is added. */
Part *layout_add_part(GArray *layout, uint32_t function);

/* Each function in one part, and everything in the order that it has now. */
GArray *layout_unchanged(const GPtrArray *bodies);
