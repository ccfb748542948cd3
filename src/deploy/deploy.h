/*
 * Putting optimized files in the place of installed ones, and back (see docs/internals.md).
 * Whatever fails, and wherever the process dies, each path holds the old file or the new one, and
 * the next call to any function here finishes or undoes the work, for a whole set alike.
 *
 * `state` is the folder of the originals and the journal; NULL means deploy_state_directory().
 * A symlink in `path` is followed and stays as it is. Hashes are those of file_hash().
 */
#pragma once

#include "base/monitor.h"
#include "deploy/deployment.h"
#include "deploy/state.h"

typedef struct {
    const char *path;
    const char *candidate;
    /* The file that the candidate was made from; when `path` is deployed, its kept original. */
    const char *original_hash;  /* NULL takes whatever is installed */
    const char *candidate_hash; /* of the file that passed the gates; NULL takes any */
    DeployEvidence evidence;
} DeployRequest;

/* Whether this user can deploy over `path`. The error gives the reason why not. */
bool deploy_check(const char *path, GError **error);

/*
 * Deploys all of the files or none; they are rolled back together too. Deploying over a deployment
 * of ours keeps its original. A file that is in place already is not touched.
 */
bool deploy_files(const char *state, const DeployRequest *requests, size_t count,
                  const Monitor *monitor, GError **error);

/*
 * Puts back the originals of `path` and of the files that were deployed with it, all or none, and
 * returns each Deployment that this ended, that of `path` first. `deployed_hash`, unless NULL,
 * limits that to one deployed file at `path`. ERROR_NOT_FOUND when nothing was deployed there.
 */
GPtrArray *deploy_rollback_set(const char *state, const char *path, const char *deployed_hash,
                               const Monitor *monitor, GError **error);

/* The same, but returns only the deployment of `path`. */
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

/* The same, but it changes no file, and so leaves an interrupted deployment as it finds it. */
GPtrArray *deploy_list_read_only(const char *state, const Monitor *monitor, GError **error);
