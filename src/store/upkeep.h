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
