/*
 * What the look-ahead rings tell: each CPU's newest sample, whether its thread has held still
 * since, and whether its process's mappings have changed. Whoever asks reads all of the rings,
 * because a thread may have moved to any CPU. For any number of threads.
 */
#pragma once

#include "lookahead/interpreter.h"
#include "record/branches/statistics.h"
#include "record/event_set.h"

enum { STACK_CHECK_BYTES = 256 };

/* Each number changes when what was known of the process may no longer hold. */
typedef struct {
    uint64_t code;
    uint64_t files;
} Generation;

typedef struct {
    pid_t pid, tid;
    uint64_t time;
    uint64_t left_cpu_at; /* 0 until it has */
    bool is_64_bit;
    BurstStart start;
    size_t stack_size;
    uint8_t stack[STACK_CHECK_BYTES]; /* as it was then, from the stack pointer up */
    Generation generation;
    uint64_t blind_spells;
} Snapshot;

typedef struct Snapshots Snapshots;

/* Adds its events to an event set that has not begun. Only the timer's event is pausable. */
Snapshots *snapshots_new(EventSet *event_set, unsigned samples_per_second, GError **error);
void snapshots_free(Snapshots *snapshots);

/* What the rings held that cost the target time, since the last call for this ring. */
typedef struct {
    uint64_t samples;
    uint64_t other_records;
} RingTraffic;

/* Takes the newest sample of ring number `ring`; false if there is none. */
bool snapshots_take(Snapshots *snapshots, size_t ring, Snapshot *snapshot, RingTraffic *traffic);

/* BURST_KEPT if the thread stopped right after the sample, and all is as it was then. */
BurstFate snapshots_check(Snapshots *snapshots, const Snapshot *snapshot, bool read_rings);

/* Stops or restarts the timer and the records of context switches. */
void snapshots_pause(Snapshots *snapshots, bool paused);
