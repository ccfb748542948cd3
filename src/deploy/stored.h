/* Where deployment meets the store: candidates come from it, and what happens is noted in it. */
#pragma once

#include "deploy/deploy.h"
#include "store/attempts.h"

/* The evidence borrows the attempt's strings. */
DeployEvidence deploy_evidence_of(const Attempt *attempt);

/* The hash of the file to optimize: the one at `path`, or its kept original. */
char *deploy_original_hash(const char *state, const char *path, const Monitor *monitor,
                           GError **error);

/* Fetches the attempt's candidate and deploys it, unless it is barred. */
bool deploy_attempt(const char *state, Store *store, const Attempt *attempt, const char *path,
                    const Monitor *monitor, GError **error);

/* Deploys the newest accepted candidate that was made from this very file and is not barred. */
bool deploy_newest(const char *state, Store *store, const char *path, const Monitor *monitor,
                   GError **error);

/* Deploys the attempt with this id, which need not have been shown to be faster. */
bool deploy_chosen(const char *state, Store *store, const char *path, int64_t id,
                   const Monitor *monitor, GError **error);

/* Deploys a file that the user names, with the evidence that `store` (may be NULL) has on it. */
bool deploy_named(const char *state, Store *store, const char *path, const char *candidate,
                  const Monitor *monitor, GError **error);

/* Adds "deployed", "rolled back" or the like to the store's history of the path. */
bool deploy_log(Store *store, const Deployment *deployment, const char *action, const char *reason,
                GError **error);
