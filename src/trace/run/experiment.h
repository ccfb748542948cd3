/* An experiment's runs, and the ways to group them. Groups borrow the runs. */
#pragma once

#include "store/store.h"
#include "trace/run/run.h"

/* Of TraceRun, oldest first. ERROR_NOT_FOUND if there are none. */
GPtrArray *experiment_load(Store *store, const char *name, GError **error);

/* NULL in a field takes any. */
typedef struct {
    const char *type;
    const char *range;
} BuildFilter;

bool build_filter_takes(const BuildFilter *filter, const TraceRun *run);

/* The latest run that the filter takes, but for a paired baseline's; NULL if there is none. */
const TraceRun *runs_latest(const GPtrArray *runs, const BuildFilter *filter);

/* The runs that succeeded and are of this build. */
GPtrArray *runs_of_build(const GPtrArray *runs, const TraceBuild *build);

/* An array of arrays of runs, one for each input, in order of appearance. Without failed runs. */
GPtrArray *runs_by_input(const GPtrArray *runs);

/* The runs that were traced with these flags. */
GPtrArray *runs_traced_with(const GPtrArray *runs, const char *tracing);

/* Whether every one of them has some. */
bool runs_have_segments(const GPtrArray *runs);

/* The names of all functions that the runs called, in order. */
GPtrArray *runs_function_names(const GPtrArray *runs);

typedef enum { TIME_PLAIN, TIME_TRACED, TIME_SPAN, TIME_PROBE } RunTime;

double run_time(const TraceRun *run, RunTime which);

/* In squared log units: a probe that has hardly varied says nothing about its effect on a time. */
#define PROBE_DOUBT 0.02

/* The time of the probe beside the execution that gave `which`. */
double run_probe(const TraceRun *run, RunTime which);

/* A series with the log of that for each run. */
GArray *runs_log_probes(const GPtrArray *runs, RunTime which);

/* A quantile of the times that were measured; NaN if none was. */
double runs_time(const GPtrArray *runs, RunTime which, double fraction);

/* A function's own time is its self time and the time that it waited. */
typedef enum { FIGURE_CALLS, FIGURE_SELF, FIGURE_WAITING, FIGURE_OWN, FIGURE_TOTAL } Figure;

/* Zero if the run did not call the function. */
double run_figure(const TraceRun *run, const char *function, Figure which);

/* Of all its functions: without the time that the kernel gave to others, if uftrace saw that. */
double run_own_seconds(const TraceRun *run);

/* A quantile of the log of how much longer the runs took for sharing their CPU; NaN if untraced. */
double runs_crowding(const GPtrArray *runs, double fraction);

/* The median over the runs that were traced; NaN if none was. */
double runs_figure(const GPtrArray *runs, const char *function, Figure which);

static inline const TraceRun *first_run(const GPtrArray *runs)
{
    return runs->pdata[0];
}
