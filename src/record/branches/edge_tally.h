/*
 * Adds bursts to a profile's branches and ranges. Hot code repeats itself, so a step of a path is
 * counted by its addresses, and only now and then are the counts moved to the profile.
 */
#pragma once

#include "record/branches/reader.h"
#include "record/tracker.h"

typedef struct EdgeTally EdgeTally;

EdgeTally *edge_tally_new(void);
void edge_tally_free(EdgeTally *tally);

/* Where bursts go: a profile, and what finds its locations. */
typedef struct {
    Tracker *tracker;
    Collector *collector;
    Profile *profile;
    GHashTable *paths; /* only edges that touch these binaries are kept; NULL for all */
} EdgeSink;

void edge_tally_add(EdgeTally *tally, const BurstPath *path, const EdgeSink *sink);

/* Moves the counts to the profile. Call it before the profile is read. */
void edge_tally_flush(EdgeTally *tally, const EdgeSink *sink);

/* Flushes, and forgets the profile's locations. Call it before another profile is used. */
void edge_tally_finish(EdgeTally *tally, const EdgeSink *sink);
