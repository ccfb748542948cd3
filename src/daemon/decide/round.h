/* One round of deciding: which binaries are hot, what state each is in, and which to optimize now.
 */
#pragma once

#include "daemon/context.h"
#include "daemon/decide/inspection.h"
#include "daemon/tracked_binary.h"
#include "daemon/watch/watch.h"
#include "store/history.h"

typedef struct {
    Context *context;
    const Config *config;
    Store *store;
    Watches *watches;
    GHashTable *inspections;
    HistoryQuery recent; /* the windows that count */
} Round;

/* An allowed, eligible binary among the hottest. */
typedef struct {
    Inspection *installed;
    TrackedBinary *tracked;
    uint64_t samples; /* of the installed build */
    uint64_t branches;
    bool borrows_profile; /* of the build before it, until its own is enough */
} HotBinary;

/* Sets `recent`, updates every state, and optimizes what is due, one binary at a time. */
bool round_run(Round *round, GError **error);

/* Whether to optimize it now. If not, saves its state with the reason. */
bool policy_is_due(Round *round, HotBinary *binary, bool *is_due, GError **error);

/* Makes a candidate and gates it; one that passes both gates goes on to be deployed. */
bool attempt_candidate(Round *round, HotBinary *binary, GError **error);

/* The merged profile of the installed build. */
Profile *hot_binary_profile(const Round *round, const HotBinary *binary, GError **error);

/* Sets `profile` to that of the build before it, or to NULL; see earlier_build.h. */
bool hot_binary_earlier_profile(const Round *round, const HotBinary *binary, Profile **profile,
                                GError **error);

/* Makes this profile, and the present build and gates, what later ones are compared with. */
void hot_binary_remember(const Round *round, HotBinary *binary, const Profile *profile);
