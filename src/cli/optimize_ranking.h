#pragma once

#include "cli/optimize_arguments.h"
#include "optimize/target.h"

/*
 * Of Target: the files to optimize, hottest first, and after them the hot ones that are ineligible.
 * Where they come from a ranking, of the given profile or else of the workload, it is shown.
 */
GPtrArray *optimize_choose_targets(const OptimizeArguments *arguments, GError **error);
