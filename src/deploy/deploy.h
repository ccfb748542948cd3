/*
 * Putting an optimized file in the place of an installed one, and back. docs/deploy.md gives the
 * steps. Whatever fails, and wherever the process dies, the path holds the old file or the new
 * one, and the next call to any function here finishes the work.
 *
 * `state` is the folder of the originals and the journal; NULL means deploy_state_directory().
 * A symlink in `path` is followed and stays as it is. Hashes are those of file_hash().
 */
#pragma once

#include "base/monitor.h"

#include <stdint.h>

/* Why a candidate was thought fit to deploy. */
typedef struct {
    int64_t attempt; /* its id in the store, or 0 */
    bool measured;   /* the three figures are known; 0.25 is 25% faster */
    double speedup;
    double speedup_low;
    double speedup_high;
    char *profile; /* "branches", "instrument" or "samples"; may be NULL */
    char *tested;  /* how it was shown to be correct, in words; may be NULL */
} DeployEvidence;

typedef struct {
    const char *path;
    const char *candidate;
    /* The file that the candidate was made from; when `path` is deployed, its kept original. */
    const char *original_hash;  /* NULL takes whatever is installed */
    const char *candidate_hash; /* of the file that passed the gates; NULL takes any */
    DeployEvidence evidence;
} DeployRequest;

typedef enum {
    DEPLOYMENT_ACTIVE,   /* the path holds the file that we put there */
    DEPLOYMENT_REPLACED, /* someone has put another there since */
    DEPLOYMENT_MISSING,
    DEPLOYMENT_UNREADABLE,
} DeploymentState;

typedef struct {
    char *path;     /* absolute, without symlinks */
    char *original; /* the kept copy; only the user who deployed can read it */
    char *original_hash;
    char *deployed_hash;
    int64_t time;           /* of the deployment, in seconds since 1970 */
    int64_t original_mtime; /* nanoseconds since 1970 */
    DeployEvidence evidence;
    DeploymentState state;
} Deployment;

void deployment_free(Deployment *deployment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Deployment, deployment_free)

/* PERFSMITH_STATE; else /var/lib/perfsmith/state for root, and perfsmith in XDG_STATE_HOME. */
char *deploy_state_directory(void);

/* Whether this user can deploy over `path`. The error gives the reason why not. */
bool deploy_check(const char *path, GError **error);

/* Deploying over a deployment of ours keeps its original. Deploying it again changes nothing. */
bool deploy_file(const char *state, const DeployRequest *request, const Monitor *monitor,
                 GError **error);

/*
 * Puts the original back and returns the deployment that this ended. `deployed_hash`, unless NULL,
 * limits that to one deployed file. ERROR_NOT_FOUND when nothing was deployed there.
 */
Deployment *deploy_rollback(const char *state, const char *path, const char *deployed_hash,
                            const Monitor *monitor, GError **error);

/* Drops the record and the originals of a path that someone has replaced or removed. */
bool deploy_forget(const char *state, const char *path, const Monitor *monitor, GError **error);

/* Sets `*deployment` when `path` holds a file that we deployed, and to NULL when it does not. */
bool deploy_find(const char *state, const char *path, const Monitor *monitor,
                 Deployment **deployment, GError **error);

/* The same, whatever its state; so NULL means that it was rolled back, or never deployed. */
bool deploy_find_latest(const char *state, const char *path, const Monitor *monitor,
                        Deployment **deployment, GError **error);

/* One Deployment for each path in the journal, in the order of the paths. */
GPtrArray *deploy_list(const char *state, const Monitor *monitor, GError **error);
