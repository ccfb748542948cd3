/* Where `optimize -o` writes. */
#pragma once

#include "cli/optimize_arguments.h"
#include "optimize/pipeline.h"

/*
 * A path for each Target, or NULL for one that gets no candidate. Fails, before any work is done,
 * if one cannot be written or would replace a file that matters.
 */
GPtrArray *optimize_plan_outputs(const Cli *cli, const OptimizeArguments *arguments,
                                 const GPtrArray *targets, GError **error);

bool optimize_write_output(const BinaryResult *result, const char *output, GError **error);
