/*
 * Trace experiments as rows, for the command line and the web pages. `runs` is what
 * experiment_load() gives. Failed runs are in the table of runs and in the counts, and nowhere
 * else. table_write_json() gives any of them as JSON.
 */
#pragma once

#include "trace/run/experiment.h"
#include "trace/select/selection.h"
#include "views/table.h"

/* From store_list_experiments(). */
Table *experiments_table(const GPtrArray *entries);

/* One row a run. Its keys are the record's, joined by dots. */
Table *experiment_runs_table(const GPtrArray *runs);

/* Overhead and trace size: one row for each build and way of tracing it. */
Table *experiment_builds_table(const GPtrArray *runs);

/* A paired baseline's run counts only if there is no other. NULL if none was traced. */
TraceRun *experiment_latest_trace(const GPtrArray *runs);

/*
 * These two take the build and tracing of that run, since other times do not compare.
 * `limit` is the number of functions, those with most self time first, or 0 for all.
 * The first has a row for each function: its mean over the runs. The second has one for each
 * function and input: its median there.
 */
Table *experiment_functions_table(const GPtrArray *runs, size_t limit);
Table *experiment_inputs_table(const GPtrArray *runs, size_t limit);

/* The model against measurement: one row for each input. */
Table *experiment_model_table(const Selection *selection);

#define LATEST_BUILD SIZE_MAX

/* One object, as in docs/web.md. `build` is the row of the builds whose functions are wanted. */
bool experiment_write_json(const GPtrArray *runs, const Selection *selection, size_t build,
                           size_t limit, Json *json, GError **error);
