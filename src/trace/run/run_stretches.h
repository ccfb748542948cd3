/* The stretches in a run's record. They need the run's functions to be set first. */
#pragma once

#include "trace/inputs/document.h"
#include "trace/run/run.h"

/* Keeps the longest of an array of Stretch, which it changes. */
void trace_run_set_stretches(TraceRun *run, GArray *stretches);

/* The run's own figures for the stretch; NULL if it has none. */
const Stretch *trace_run_stretch(const TraceRun *run, const Stretch *like);

void trace_run_write_stretches(const TraceRun *run, Json *json);
void trace_run_read_stretches(TraceRun *run, Document *record);
