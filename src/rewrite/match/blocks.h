/* Finds the blocks of a function in its next version: by their hashes, then along the flow graph.
 */
#pragma once

#include "rewrite/match/pairing.h"
#include "rewrite/match/shape.h"

/* `functions` says which callees are the same. */
Pairing blocks_pair(const Program *const programs[SIDES], const Pairing *functions,
                    const Shape *const shapes[SIDES]);

typedef enum { BRANCH_UNRELATED, BRANCH_SAME, BRANCH_INVERTED } BranchRelation;

/* Whether two blocks end by testing the same thing. */
BranchRelation blocks_relate_branches(const Shape *const shapes[SIDES], uint32_t old, uint32_t new);
