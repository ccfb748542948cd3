/* The segments in a run's record. They need the run's functions to be set first. */
#pragma once

#include "trace/inputs/document.h"
#include "trace/run/run.h"

/* Keeps the longest of an array of Segment, which it changes. */
void trace_run_set_segments(TraceRun *run, GArray *segments);

/* The run's own figures for the segment; NULL if it has none. */
const Segment *trace_run_segment(const TraceRun *run, const Segment *like);

void trace_run_write_segments(const TraceRun *run, Json *json);
void trace_run_read_segments(TraceRun *run, Document *record);
