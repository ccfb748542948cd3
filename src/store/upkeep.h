/* Rolling up and expiry. Recordings, imports, attempts and experiments never expire. */
#pragma once

#include "store/store.h"

/* Zero is no limit. */
typedef struct {
    double window_seconds; /* single windows are kept this long, and hourly roll-ups after that */
    double max_age_seconds;
    uint64_t max_bytes; /* of windows and roll-ups; the finest and oldest go first */
    bool doubts_clock;  /* for an hour after it has jumped ahead, nothing expires for that */
} Retention;

#define RETENTION_DEFAULT                           \
    ((Retention){.window_seconds = 24 * 3600,       \
                 .max_age_seconds = 30 * 24 * 3600, \
                 .max_bytes = UINT64_C(2) << 30})

/*
 * Does what is due at `now_ns`, in short transactions, and is cheap when nothing is: call it about
 * once a minute. In a fleet that is the workers' job, as a host may not remove anything.
 */
bool store_upkeep(Store *store, const Retention *retention, int64_t now_ns, const Monitor *monitor,
                  GError **error);

typedef struct {
    uint64_t windows;
    uint64_t roll_ups;
    uint64_t candidates; /* the files; their attempts stay */
    uint64_t bytes;
} Removed;

/* As store_open(), also on a full disk. */
Store *store_open_to_tidy(const char *location, GError **error);

/* Upkeep by hand, which puts nothing off. Fills in `removed` even when it fails. */
bool store_tidy(Store *store, const Retention *retention, int64_t now_ns, Removed *removed,
                const Monitor *monitor, GError **error);
