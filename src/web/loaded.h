/*
 * The profile that a request's parameters select. The last few stay loaded, so that zooming and
 * sorting are quick. The site's lock must be held, and what is returned lasts until it is let go.
 */
#pragma once

#include "web/route.h"

/* What a view needs beyond the functions' names. */
typedef enum { NEEDS_NAMES, NEEDS_LINES, NEEDS_CODE } Needs;

typedef struct {
    char *key;
    double expiry; /* a range that may still grow is loaded again after this; or 0 */
    Profile *profile;
    bool owns_profile;
    Grouping *groupings[2]; /* see loaded_functions() */
    Diff *diff;
    /* What a route keeps about the profile. */
    void *extra;
    GDestroyNotify free_extra;
} Loaded;

/* "inline" among the parameters adds NEEDS_LINES. */
Loaded *loaded_get(Request *request, Needs needs, GError **error);

/* The same profile, compared with its baseline: `diff` is set, and `profile` is not. */
Loaded *loaded_get_diff(Request *request, GError **error);

/* Whether inlined functions are frames of their own. */
bool loaded_is_inlined(const Request *request);

/* The parameter "event", or else the first with samples. */
bool loaded_metric(const Request *request, const Profile *profile, MetricId *metric,
                   GError **error);

/* By function; for a flame graph, with the unnamed code of each binary as one. */
const Grouping *loaded_functions(Loaded *loaded, const Request *request, bool for_flame);

void loaded_trim_cache(Site *site);
void loaded_clear_cache(Site *site);
