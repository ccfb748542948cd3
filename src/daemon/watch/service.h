/* The service behind a deployed file: restarting it, and judging whether it is well. */
#pragma once

#include "daemon/context.h"
#include "daemon/watch/crashes.h"

typedef struct {
    Context *context;
    const Config *config;
    const BinaryRule *rule;
    const char *path;
    Crashes *crashes;      /* NULL where they cannot be seen */
    uint64_t file_version; /* from before the path was last seen to hold the candidate */
    double resumed_at;     /* when this daemon took over from an earlier one, or 0 */
} Service;

/* Changes when the path comes to hold another file. */
uint64_t service_file_version(const char *path);

/*
 * These set `complaint` if the service has done wrong. They fail only when the daemon stops.
 * Without a restart command there is nothing to do.
 */
bool service_restart(const Service *service, char **complaint, GError **error);

/* The same, but after `resumed_at` it tries again for as long as the service may be starting. */
bool service_restart_candidate(const Service *service, char **complaint, GError **error);

typedef enum {
    WATCH_PASSED,
    WATCH_FAILED,
    WATCH_OVERTAKEN, /* the path has come to hold another file */
} WatchResult;

/*
 * Watches for the rule's time, which counts from when the new code first runs. Unless `may_wait`,
 * fails with ERROR_CANCELLED if it does not run yet.
 */
bool service_watch(const Service *service, bool may_wait, WatchResult *result, char **complaint,
                   GError **error);
