/*
 * The profile that a request's parameters select. The last few stay in memory, so that zooming and
 * sorting are quick. The site's lock must be held, and what is returned lasts until it is let go.
 */
#pragma once

#include "profile/diff.h"
#include "views/function_index.h"
#include "web/route.h"

/* What a view needs beyond the functions' names; a set of these. */
enum { NEEDS_NAMES = 0, NEEDS_LINES = 1, NEEDS_CODE = 2 };

typedef struct {
    char *key;
    double expiry; /* a range that may still grow is read again after this; or 0 */
    Profile *profile;
    bool owns_profile;
    GPtrArray *warnings; /* that reading it gave */
    Diff *diff;
    /* These are made on first use. The arrays are by whether inlined functions are frames. */
    Grouping *flame_grouping;
    Grouping *groupings[2];
    FunctionIndex *indexes[2];
    /* What a route keeps about the profile. */
    void *extra;
    GDestroyNotify free_extra;
} CachedProfile;

/* "inline" among the parameters adds NEEDS_LINES. */
CachedProfile *request_profile(Request *request, unsigned needs, GError **error);

typedef struct {
    const CachedProfile *before;
    const CachedProfile *after;
} CachedPair;

/* The baseline and the profile, filtered as `diff` filters them. */
bool request_pair(Request *request, CachedPair *pair, GError **error);

/* The profile, compared with its baseline: `diff` is set, and `profile` is not. */
CachedProfile *request_diff(Request *request, GError **error);

/* Whether the request names a baseline, or the site has one. */
bool request_has_baseline(const Request *request);

/* Whether inlined functions are frames of their own. */
bool request_is_inlined(const Request *request);

/* The parameter "event", or else the first with samples. */
bool request_metric(const Request *request, const Profile *profile, MetricId *metric,
                    GError **error);

/* Of MetricId: the events that `after` has samples of, and that `before` has something like. */
GArray *comparable_metrics(const Profile *before, const Profile *after);

/* By function, with the unnamed code of each binary as one. */
const Grouping *cached_flame_grouping(CachedProfile *cached, const Request *request);
const FunctionIndex *cached_function_index(CachedProfile *cached, bool inlined);

void profile_cache_trim(Site *site);
void profile_cache_clear(Site *site);
