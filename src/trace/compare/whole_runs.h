/* How the two builds' whole runs differ, and how much of that the machine may have caused. */
#pragma once

#include "trace/compare/sides.h"

/*
 * Sets the result's figures of whole runs, by what it already says of the sides. `selection` may
 * be NULL.
 */
bool whole_runs_compare(const Sides *sides, const Selection *selection, TraceComparison *result,
                        GError **error);
