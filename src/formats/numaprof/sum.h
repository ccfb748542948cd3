/* Several processes, such as the ranks of an MPI job, as one. */
#pragma once

#include "formats/numaprof/numaprof.h"

/*
 * Adds the threads and counts of `more` to `sum`, which keeps its own JSON texts, and so serves
 * reports and not numaprof's queries. Fails if the two count different things.
 */
bool numa_add(NumaProfile *sum, const NumaProfile *more, GError **error);
