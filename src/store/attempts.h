/* What was tried on which binary, with the evidence. */
#pragma once

#include "store/store.h"

/* Seconds; for a rate, those of one request; for a figure to minimize, that figure. */
typedef struct {
    double original;
    double candidate;
} TimePair;

#define CHECK_STATE_CHECKED "checked" /* the rewrite does what the original does, on every path */
#define CHECK_STATE_UNCHECKED "unchecked" /* a rewrite that the check could not judge */
#define CHECK_STATE_GIVEN "given"         /* the user's own file */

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
    const char *check_state; /* CHECK_STATE_...; NULL from a release that had no check */
    const char *set_key;     /* equal for the files that were accepted together; else NULL */

    /* The bulky rest is left out of lists. */
    const TimePair *pairs;
    size_t pair_count;
    const char *test_output; /* of the test command or hook */
    const char *bolt_log;
    const char *dyno_stats;
    const char *moved;   /* lines: what moved, what stayed and why */
    const char *figures; /* see attempt_figures() */
} Attempt;

void attempt_free(Attempt *attempt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attempt, attempt_free)

/* Whether its candidate is a rewrite that no check has passed. */
bool attempt_was_never_checked(const Attempt *attempt);

/* One quantity on both sides, as its mean over the timed pairs. */
typedef struct {
    const char *name;
    const char *unit; /* "/s", "ms", "s", "bytes" or "" */
    double original;
    double candidate;
} AttemptFigure;

/* Builds the text of Attempt.figures. */
void attempt_figures_append(GString *figures, const AttemptFigure *figure);

/* Of AttemptFigure. */
GArray *attempt_figures(const Attempt *attempt);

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
    const char *set_key;
    size_t limit; /* 0: all */
} AttemptQuery;

/* Of Attempt, newest first. */
GPtrArray *store_find_attempts(Store *store, const AttemptQuery *query, GError **error);
