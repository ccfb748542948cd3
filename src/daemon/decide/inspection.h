/* What is installed at an allowed path. Hashing is slow, so the answer is kept while it holds. */
#pragma once

#include "base/monitor.h"
#include "deploy/deploy.h"
#include "optimize/eligibility.h"

#include <sys/stat.h>

typedef struct {
    char *path;
    struct stat status;
    char *build_id; /* of the installed file, as profiles have it */
    char *original_hash;
    Deployment *deployment;  /* or NULL */
    Eligibility eligibility; /* of the original */
    double next_drift_check; /* for the policy */
} Inspection;

/* Inspections by path. */
GHashTable *inspections_new(void);

/* Fails for a path that another user could change, or that cannot be deployed over. */
Inspection *inspect(GHashTable *inspections, const char *path, const Monitor *monitor,
                    GError **error);
