/*
 * A fleet's queue of binaries to optimize. Hosts ask; a worker holds a job under a lease, and one
 * whose lease has run out is taken over. Only finishing a job publishes a binary.
 */
#pragma once

#include "store/attempts.h"

#define JOB_QUEUED "queued"
#define JOB_RUNNING "running"
#define JOB_DONE "done"

/* A job that has outlived this many workers is given up: it may be what kills them. */
enum { MAX_TAKEOVERS = 5 };

/* One that the store returns owns its strings; free it with g_free(). */
typedef struct {
    const char *original_hash;
    int64_t generation; /* from 1; a later one is for a workload that has drifted */
    const char *build_id;
    const char *path;
    const char *requested_by;
    int64_t requested_ns;

    int64_t id;
    const char *state;
    const char *worker;
    int64_t claims; /* tells each holder from the ones before it */
    int64_t takeovers;
    int64_t finished_ns;
    int64_t attempt_id;
    const char *verdict;
    const char *reason;
    const char *candidate_hash; /* set if it was accepted */
    int64_t canaries;
} FleetJob;

/* Takes the fields before `id`. However many hosts ask for one generation, it is one job. */
bool store_request_job(Store *store, const FleetJob *job, GError **error);

/* Of FleetJob, newest first. A NULL hash is every binary. */
GPtrArray *store_list_jobs(Store *store, const char *original_hash, GError **error);

/* Sets `job` to the one that has waited longest, or to NULL. */
bool store_claim_job(Store *store, const char *worker, double lease_seconds, FleetJob **job,
                     GError **error);

/* These three fail with ERROR_CANCELLED, and change nothing, once another worker has the job. */
bool store_renew_job(Store *store, const FleetJob *job, double lease_seconds, GError **error);

/* Back into the queue, for any worker after `delay_seconds`. */
bool store_release_job(Store *store, const FleetJob *job, double delay_seconds, const char *reason,
                       GError **error);

/* Adds the attempt and publishes an accepted candidate, as one step that is safe to repeat. */
bool store_finish_job(Store *store, const FleetJob *job, const Attempt *attempt, int64_t canaries,
                      GError **error);
