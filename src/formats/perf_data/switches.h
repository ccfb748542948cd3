/* The event "wall" of a perf.data with switch records, which must first be put in time order. */
#pragma once

#include "events/wall_clock.h"
#include "formats/perf_data/perf_file.h"

/* Whether the file was recorded with --switch-events. */
bool switches_were_recorded(const PerfFile *file);

/* What a sample of this event says of its thread; false if it has no bearing on wall time. */
bool switches_take_samples_of(const PerfEvent *event, ThreadEventKind *kind);

/* `events` are of ThreadEvent, in any order. `times` may be NULL. */
void switches_add_wall_time(GArray *events, Profile *profile, Locator *locator, TimeLog *times);
