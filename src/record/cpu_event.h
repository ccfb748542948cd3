/* The event that the CPU recorder samples. */
#pragma once

#include "record/perf_event.h"
#include "record/recorder.h"

/* The best event for these options that the kernel accepts. Warns if it lowers the frequency. */
bool cpu_event_choose(const RecorderOptions *options, struct perf_event_attr *attr, GError **error);

Metric cpu_event_metric(const struct perf_event_attr *attr);

/* The most that the event writes on one busy CPU, call chains being of ordinary depth. */
size_t cpu_event_bytes_per_second(const struct perf_event_attr *attr);
