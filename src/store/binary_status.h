/*
 * The daemon's latest word on each hot binary of each host, which `status` and the pages show.
 *
 * Strings may be NULL. A NULL host is this machine when writing, and every host when listing.
 * Listed items own their strings, and are freed with their array.
 */
#pragma once

#include "store/store.h"

typedef struct {
    int64_t time_ns; /* 0: now */
    const char *host;
    const char *path;
    const char *build_id;
    const char *state; /* one word of the daemon's */
    const char *reason;
    double share;       /* of the host's samples, from 0 to 1 */
    int64_t attempt_id; /* or 0 */
    const char *memo;   /* whatever else the daemon must remember, as JSON or other text */
} BinaryStatus;

/* Replaces the status of this host and path. */
bool store_set_binary_status(Store *store, const BinaryStatus *status, GError **error);
bool store_remove_binary_status(Store *store, const char *host, const char *path, GError **error);

/* Of BinaryStatus, largest share first. A NULL path is every path. */
GPtrArray *store_list_binary_statuses(Store *store, const char *host, const char *path,
                                      GError **error);
