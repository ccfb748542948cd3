/* Makes one run: times the program plain and under uftrace, and reads the trace. */
#pragma once

#include "base/monitor.h"
#include "trace/run/run.h"

typedef struct {
    char *const *plain;  /* or NULL for no plain run */
    char *const *traced; /* or NULL for no traced run */
    char *const *uftrace_flags;
    bool is_traced_first;
    const char *directory; /* or NULL */
    double time_limit;     /* seconds for each of the two, or 0 */
    int core;              /* or -1 */
    const GRegex *failure_pattern;
    int output_fd; /* gets the program's output after each run; 0 for none */
} Execution;

/* Fills in the measurements. A program that fails is a result, in `run->failure`, not an error. */
bool trace_execute(const Execution *execution, const Monitor *monitor, TraceRun *run,
                   GError **error);
