/*
 * Records a command's NUMA behaviour without a PMU: first touches from page faults, accesses from
 * timer samples, and allocation sites from a preloaded library. docs/internals.md has the method.
 */
#pragma once

#include "record/event_set.h"
#include "symbols/symbolizer.h"

enum { NUMA_DEFAULT_FREQUENCY = 999, NUMA_DEFAULT_SMALLEST_ALLOCATION = 1024 };

/* What these point to must outlive the recorder. */
typedef struct {
    const ChildOptions *command; /* its `envp` is not used */
    unsigned frequency;
    bool with_allocations;
    uint64_t smallest_allocation;
    Symbolizer *symbolizer;
    const Monitor *monitor;
} NumaRecorderOptions;

typedef struct NumaRecorder NumaRecorder;

NumaRecorder *numa_recorder_start(const NumaRecorderOptions *options, GError **error);
void numa_recorder_free(NumaRecorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NumaRecorder, numa_recorder_free)

Child *numa_recorder_child(const NumaRecorder *recorder);

/* Until the command ends, the monitor cancels, or `seconds` have passed if that is not 0. */
RecorderStop numa_recorder_run(NumaRecorder *recorder, double seconds);

/* The recording, with its JSON as the NUMA_PART. Call it once, after the run. */
Profile *numa_recorder_take(NumaRecorder *recorder, GError **error);
