/* One optimized file that was put at one path. Hashes are those of file_hash(). */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Why a candidate was thought fit to deploy. */
typedef struct {
    int64_t attempt; /* its id in the store, or 0 */
    bool checked;    /* it passed the rewriter's check */
    bool given;      /* it is the user's own file, which that check is not for */
    bool measured;   /* the three figures are known; 0.25 is 25% faster */
    double speedup;
    double speedup_low;
    double speedup_high;
    char *profile; /* "branches", "instrument" or "samples"; may be NULL */
    char *tested;  /* how it was shown to be correct, in words; may be NULL */
} DeployEvidence;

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
    char *set;    /* shared by the files that were deployed together; NULL for one alone */
    int64_t time; /* of the deployment, in seconds since 1970 */
    int64_t original_mtime; /* nanoseconds since 1970 */
    DeployEvidence evidence;
    DeploymentState state;
} Deployment;

Deployment *deployment_copy(const Deployment *from);
void deployment_free(Deployment *deployment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Deployment, deployment_free)

/* An empty array that frees the deployments that it is given. */
GPtrArray *deployment_array_new(void);

/* Fails unless `hash`, which may be NULL, is that of the deployment's original. */
bool deployment_check_original(const Deployment *deployment, const char *hash, GError **error);
