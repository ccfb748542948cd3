/* Chooses the functions to trace and fits the model. docs/internals.md gives the method. */
#pragma once

#include "trace/run/experiment.h"
#include "trace/select/selection.h"

typedef struct {
    double budget_percent; /* of the plain run time, for the calls of all chosen functions */
    size_t most_functions;
} SelectOptions;

Selection *trace_select(const GPtrArray *runs, const SelectOptions *options, GError **error);
