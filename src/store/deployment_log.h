/*
 * What has been deployed and rolled back on each host, and which candidates are barred. This is the
 * record that people read; what a rollback relies on is the journal on the host's own disk.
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
    const char *action; /* "deployed", "rolled back", "restarted", ... */
    int64_t attempt_id; /* or 0 */
    const char *original_hash;
    const char *candidate_hash;
    const char *reason;
} DeploymentEvent;

/*
 * An attempt's id holds in one store only, and a host's journal may have it from another. This
 * gives `id` if it is the attempt that made the candidate here, else the newest that did, else 0;
 * or -1.
 */
int64_t store_match_attempt(Store *store, int64_t id, const char *candidate_hash, GError **error);

/* An event with the same time, host, path and action is logged once. */
bool store_log_event(Store *store, const DeploymentEvent *event, GError **error);

/* Of DeploymentEvent, newest first. A NULL path is every path; a limit of 0 is none. */
GPtrArray *store_list_events(Store *store, const char *host, const char *path, size_t limit,
                             GError **error);

/* A bar holds for every host of the store: that is how one rollback stops a rollout. */
bool store_bar_candidate(Store *store, const char *host, const char *candidate_hash,
                         const char *reason, GError **error);

/* Sets `reason` to why the candidate is barred (free it), or to NULL if it is not. */
bool store_find_bar(Store *store, const char *candidate_hash, char **reason, GError **error);
