/* What the daemon remembers of a hot path between rounds. The store keeps it as a BinaryStatus. */
#pragma once

#include "daemon/config.h"
#include "daemon/state.h"

typedef struct {
    char *path;
    double share;

    /* What `status` shows. */
    BinaryState state;
    char *reason;

    /* The last attempt. `original_hash` is NULL if there has been none. */
    char *original_hash;
    char *gates; /* a hash of the hook and the commands that it had to pass */
    int64_t attempt;
    int64_t time_ns;
    int64_t branches; /* 0 also if the profile was borrowed from an earlier build */
    int faults;       /* attempts in a row, up to this one, that could not be carried out */
    GArray *fingerprint;
    BinaryState result; /* what came of it, which shows again when a passing state is over */
    char *result_reason;
} TrackedBinary;

/* An empty one if the path has none. */
TrackedBinary *tracked_load(Store *store, const Config *config, const char *path, GError **error);
void tracked_free(TrackedBinary *tracked);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrackedBinary, tracked_free)

/* Follows the event to a passing state. The table in state.c must allow that. */
void tracked_move(TrackedBinary *tracked, StateEvent event, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* The same, to a state that becomes the result. */
void tracked_conclude(TrackedBinary *tracked, StateEvent event, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Ends a passing state. */
void tracked_show_result(TrackedBinary *tracked);

bool tracked_save(const TrackedBinary *tracked, Store *store, const Config *config, GError **error);
