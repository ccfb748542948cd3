/* What the machine was doing around a run. */
#pragma once

#include <glib.h>

/* Each CPU's busy and total ticks so far. */
GArray *machine_cpu_ticks(void);

/* Adds to a series each CPU's use since `before`, in percent; NaN if no tick has passed. */
void machine_cpu_percent(const GArray *before, GArray *percent);

/*
 * The time of a fixed loop of about a millisecond, on `core` unless that is negative. It slows as
 * programs do when the clock drops or a neighbour shares the core.
 */
double machine_probe_seconds(int core);
