/* Removing the daemons' history. On a full disk it goes in steps, each of which makes room. */
#pragma once

#include "store/store.h"

typedef struct {
    uint64_t windows;
    uint64_t roll_ups;
    uint64_t bytes;
} HistoryCounts;

/* One run of expiry. */
typedef struct {
    Store *store;
    const Monitor *monitor;
    bool is_disk_full; /* set once a write has failed for that */
    HistoryCounts removed;
} Expiry;

/* Removes the rolled-up windows of each whole hour before `before_ns`. */
bool expire_windows(Expiry *expiry, int64_t before_ns, GError **error);

/* Removes all history before `before_ns`, but no part of an hour whose windows are gone. */
bool expire_history(Expiry *expiry, int64_t before_ns, GError **error);

/* Removes rolled-up windows, and then the oldest history, until the rest fits. */
bool expire_to_size(Expiry *expiry, uint64_t max_bytes, int64_t now_ns, GError **error);

/* Gives the disk what has been freed within the catalogue. */
bool expiry_give_back_space(Expiry *expiry, GError **error);

/* Notes that the disk is full, and frees what the store can without removing anything. */
void expiry_make_room(Expiry *expiry);
