/* Each member's candidate: the user's own file, a worker's rewrite, or one that is made here. */
#pragma once

#include "optimize/testbed.h"
#include "optimize/verdict.h"

/* Any string may be NULL. */
typedef struct {
    GateResult result; /* failed if there is no candidate, or the check refutes it */
    bool broke;        /* none could be made */
    char *path;
    const char *check_state; /* CHECK_STATE_... */
    const char *profile_source;
    char *bolt_version, *bolt_flags, *bolt_log, *dyno_stats, *moved;
} Candidate;

typedef struct {
    Rewriter *rewriters[MOST_MEMBERS];
    Candidate of[MOST_MEMBERS];
    Profile *recording; /* that the rewriter got, if it was taken here */
    Variant files;
    Members checked;
} Candidates;

/* Makes none yet, but fails at once if that cannot be done here. */
Candidates *candidates_new(const Testbed *testbed, GError **error);
void candidates_free(Candidates *candidates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Candidates, candidates_free)

/* Whether they will be checked rewrites. */
bool candidates_will_be_checked(const OptimizeOptions *options);

/* `given`, unless NULL, has a ready file for each member. */
bool candidates_get(Candidates *candidates, const Testbed *testbed, Members members,
                    const Variant *given, GError **error);
