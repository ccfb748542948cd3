/* What is installed at an allowed path. Hashing is slow, so the answer is kept while it holds. */
#pragma once

#include "optimize/enough.h"
#include "optimize/target.h"

#include <sys/stat.h>

typedef struct {
    Target *target;
    struct stat status;
    char *build_id; /* of the installed file, as profiles have it */
    char *original_hash;

    /* For the policy. */
    double next_drift_check;
    bool has_no_earlier_profile;
    Sufficiency sufficiency;
    uint64_t count_when_judged; /* of the branches or samples that `sufficiency` is of */
} Inspection;

/* Inspections by path. */
GHashTable *inspections_new(void);

/* Fails for a path that another user could change, or that cannot be deployed over. */
Inspection *inspect(GHashTable *inspections, const char *path, const Monitor *monitor,
                    GError **error);
