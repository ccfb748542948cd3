/* Has BOLT order the blocks and the functions. */
#pragma once

#include "rewrite/bolt/run.h"
#include "rewrite/code/layout.h"

/*
 * Returns a layout that has each block of each body once. A function that BOLT leaves out loses its
 * body. Errors are those of bolt_run().
 */
GArray *bolt_arrange(Bolt *bolt, const Program *program, GPtrArray *bodies, bool has_branches,
                     GError **error);
