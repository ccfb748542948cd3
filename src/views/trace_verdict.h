/* The answers of `trace select` and `trace compare`. */
#pragma once

#include "trace/compare/compare.h"
#include "views/table.h"

Table *selection_table(const Selection *selection);

/* Lines for people, safe for a terminal. */
char *selection_summary(const Selection *selection);

Table *trace_comparison_table(const TraceComparison *comparison);
char *trace_comparison_summary(const TraceComparison *comparison);
void trace_comparison_write_json(const TraceComparison *comparison, Json *json, const char *key);
