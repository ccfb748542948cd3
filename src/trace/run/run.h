/* The record of one run: the program timed plain and traced on one input. See docs/trace.md. */
#pragma once

#include "base/json.h"
#include "profile/calls.h"
#include "profile/segment.h"
#include "trace/inputs/parameters.h"

/* A shorter time in a run is mostly noise. */
enum { LEAST_TELLING_NS = 20000 };

/* Of an older build that takes turns with the one under test. */
#define BASELINE_BUILD_TYPE "baseline"

/* What was run. Runs are of one build if all three are equal. Each may be NULL. */
typedef struct {
    const char *type;
    const char *range;
    const char *program; /* the start of its file's SHA-256 */
} TraceBuild;

/* Text that is not known is NULL, and a time that was not measured is NaN. */
typedef struct {
    int64_t id; /* in the store, or 0 */
    const char *experiment;
    const char *start_time;
    uint32_t round; /* from 1 */
    TraceBuild build;
    const char *command;
    const char *plain_command;
    const char *directory;
    const char *tracing;   /* uftrace's flags; NULL if the run was not traced */
    const char *selection; /* the experiment that chose its functions */
    const char *pairing;   /* shared by the runs of two builds that took turns */
    bool is_baseline;      /* of those two */
    const char *input;     /* equal for runs on the same input */
    GArray *parameters;
    const char *failure; /* NULL if it succeeded */

    double plain_seconds;
    double traced_seconds;
    double span_seconds;  /* from the trace's first call to its last: without uftrace's start */
    double probe_seconds; /* of a fixed loop beside the run: the machine's pace at that moment */
    double traced_probe_seconds; /* the same, beside the traced execution */
    uint64_t trace_bytes;
    GArray *cpu_percent; /* a series, by CPU */
    int core;            /* or -1 */
    GArray *functions;   /* of CallFigures, by name; `binary` is a library's file name, or NULL */
    GArray *segments;    /* of Segment: the longest, in the order of segment_compare() */
    GStringChunk *strings;
} TraceRun;

TraceRun *trace_run_new(void);
void trace_run_free(TraceRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceRun, trace_run_free)

/* A copy of the text that lives as long as the run. NULL stays NULL. */
const char *trace_run_keep(TraceRun *run, const char *text);

/* Takes an array of CallFigures in any order, and adds up those of one name. */
void trace_run_set_functions(TraceRun *run, GArray *functions);

/* NULL if the run did not call it. */
const CallFigures *trace_run_function(const TraceRun *run, const char *name);

/* Traced time over plain time, less one, in percent; NaN without both. */
double trace_run_overhead(const TraceRun *run);

bool trace_build_equal(const TraceBuild *left, const TraceBuild *right);
