/* Where in a function its change lies. A function such as main() holds much untraced code. */
#pragma once

#include "trace/compare/sides.h"

/*
 * Sets `after` and `before` in each MovedFunction that has most of its change between the same two
 * traced calls. `strata` is of Stratum, each one input's runs, all traced alike.
 */
void places_find(const GArray *strata, GArray *moved);
