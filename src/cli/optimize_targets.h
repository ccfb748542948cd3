#pragma once

#include "cli/optimize_arguments.h"

/*
 * The paths to optimize, hottest first, and after them the hot ones that are ineligible. Where they
 * come from a ranking, of `profile` or else of a recording of the workload, it is shown.
 */
GPtrArray *optimize_choose_targets(const OptimizeArguments *arguments, const Profile *profile,
                                   GError **error);
