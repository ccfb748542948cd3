/* Turns the NUMA recorder's records and logged allocations into the tally's events. */
#pragma once

#include "record/numa/allocations.h"
#include "record/numa/tally.h"
#include "record/tracker.h"

/* All of these must outlive the observer. */
typedef struct {
    NumaTally *tally;
    Tracker *tracker;
    Profile *places; /* holds the locations */
    Locator *locator;
    Symbolizer *symbolizer;
    Allocations *allocations; /* or NULL */
    EventLayout fault_layout;
    EventLayout timer_layout;
} ObserverOptions;

typedef struct Observer Observer;

Observer *observer_new(const ObserverOptions *options);
void observer_free(Observer *observer);

/* A RecordHandler, with the Observer as its data. */
void observer_take_record(void *data, const PerfRecord *record);

void observer_take_allocations(Observer *observer, uint64_t until);
