/*
 * Keeps a TaskTable true for an event set: from its records, and from /proc for what they do not
 * tell (processes that ran before, or were moved into a cgroup, or whose records were lost). Its
 * memory follows the number of living tasks. Not for two threads at once.
 */
#pragma once

#include "events/collector.h"
#include "record/binary_reader.h"
#include "record/event_set.h"
#include "record/live_jit.h"

typedef struct Tracker Tracker;

/* Makes an event report what a tracker needs. One event of an event set is enough. */
void tracker_ask_for_changes(const RecordTarget *target, struct perf_event_attr *attr);

/*
 * Call it after event_set_begin(). `symbolizer` may be NULL; it unwinds, and is given the binaries
 * that it could not find by their paths. Both must outlive the tracker.
 */
Tracker *tracker_new(const EventSet *event_set, Symbolizer *symbolizer);
void tracker_free(Tracker *tracker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracker, tracker_free)

const TaskTable *tracker_tasks(const Tracker *tracker);

/* From now on `jit`, which must outlive the tracker, locates code in anonymous memory. */
void tracker_name_jit_code(Tracker *tracker, LiveJit *jit);

/* See binaries_set_reader(). Call it before the first sample. */
void tracker_set_reader(Tracker *tracker, const BinaryReader *reader);

/* Takes every record that is not a sample, in time order. */
void tracker_observe(Tracker *tracker, const PerfRecord *record, const EventLayout *layout);

/* Call it for each sample before the collector or the locator sees it. */
void tracker_meet(Tracker *tracker, const PerfSample *sample);

/* Call it after each drain: now and then it forgets the tasks that have ended. */
void tracker_tidy(Tracker *tracker);

/* Starts a profile: sets its start and its facts about this machine. */
Collector *tracker_begin_profile(Tracker *tracker, Profile *profile);

/* Ends it: sets its duration and the count of samples that LOST records told of. */
void tracker_end_profile(Tracker *tracker, Profile *profile);

/* Corrects the count of lost samples by event_set_count_lost(). */
void tracker_count_lost(Tracker *tracker);

/* EM_X86_64, ...; 0 for a machine whose stacks we cannot unwind. */
uint16_t own_machine(void);
