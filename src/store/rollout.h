/*
 * Staged deployment across a fleet. The canaries go first. Once they all are healthy, the hosts
 * that have the candidate may be ROLLOUT_GROWTH times as many as the healthy ones. A rollback on
 * any host, by the daemon or by hand, stops it.
 */
#pragma once

#include "store/jobs.h"

/* The actions in the event log that a rollout goes by. */
#define ACTION_DEPLOYED "deployed"
#define ACTION_HEALTHY "healthy"
#define ACTION_ROLLED_BACK "rolled back"
/* A watch that ended without a verdict. */
#define ACTION_REPLACED "replaced"
#define ACTION_UNWATCHED "unwatched"
#define ACTION_REFUSED "refused" /* by the host's own hook */
#define ACTION_FAILED "failed"   /* for a reason that says nothing about the candidate */

/* The reason of an action that no daemon took, and so none watches. */
#define BY_HAND "by hand"

enum { ROLLOUT_GROWTH = 4 };

typedef enum { TURN_GO, TURN_WAIT, TURN_STOPPED } Turn;

typedef struct {
    int64_t admitted; /* hosts that have the candidate, or are about to */
    int64_t healthy;
    char *bar; /* why it was stopped, or NULL */
} Rollout;

static inline void rollout_clear(Rollout *rollout)
{
    g_clear_pointer(&rollout->bar, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rollout, rollout_clear)

bool rollout_read(Store *store, const char *candidate_hash, Rollout *rollout, GError **error);

/*
 * Whether the host may deploy the job's candidate now. TURN_GO holds a place for it, which it
 * loses unless it logs ACTION_DEPLOYED soon. Also fills in `rollout`.
 */
bool rollout_ask(Store *store, const FleetJob *job, const char *host, Turn *turn, Rollout *rollout,
                 GError **error);

/* Gives up the place of a host that will not deploy after all. */
bool rollout_leave(Store *store, const FleetJob *job, const char *host, GError **error);
