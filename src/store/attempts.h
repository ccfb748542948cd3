/* What was tried on which binary, with the evidence. */
#pragma once

#include "store/store.h"

typedef struct {
    double original; /* seconds */
    double candidate;
} TimePair;

/* Any string may be NULL. An attempt that the store returns owns its strings and pairs. */
typedef struct {
    int64_t id;       /* given by the store */
    int64_t time_ns;  /* 0: now */
    const char *host; /* NULL: this machine */
    int64_t uid;
    int64_t by_daemon; /* 1 if a daemon or worker made it, whose candidate may expire */
    const char *path;
    const char *original_hash;
    const char *original_build_id;
    const char *candidate_hash; /* from store_put_file(); get it back with store_fetch_file() */
    const char *candidate_build_id;
    const char *verdict; /* "accepted", "rejected", "undecided", "unverified", "ineligible" */
    const char *reason;
    const char *profile_source; /* "branches", "instrument", "samples", ... */
    int64_t profile_id;         /* or 0 */
    double speedup;             /* these three are NaN when nothing was timed */
    double speedup_low;
    double speedup_high;
    const char *timing; /* the method: "paired", "duet" */
    const char *bolt_version;
    const char *bolt_flags;

    /* The bulky rest is left out of lists. */
    const TimePair *pairs;
    size_t pair_count;
    const char *test_output; /* of the test command or hook */
    const char *bolt_log;
    const char *dyno_stats;
} Attempt;

void attempt_free(Attempt *attempt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attempt, attempt_free)

/* The new attempt's id, or -1. */
int64_t store_add_attempt(Store *store, const Attempt *attempt, GError **error);

/* The whole attempt; ERROR_NOT_FOUND if there is none. */
Attempt *store_get_attempt(Store *store, int64_t id, GError **error);

/* Every field that is set must match. */
typedef struct {
    const char *host;
    const char *path;
    const char *original_hash;
    const char *original_build_id;
    const char *candidate_hash;
    const char *candidate_build_id; /* with the one above: what an optimized file was made from */
    const char *verdict;
    size_t limit; /* 0: all */
} AttemptQuery;

/* Of Attempt, newest first. */
GPtrArray *store_find_attempts(Store *store, const AttemptQuery *query, GError **error);
