/* Makes sure that a daemon is the only one of its store and of its state folder. */
#pragma once

#include "daemon/context.h"

typedef struct {
    int store; /* the locks, or -1 */
    int state;
} Claim;

/* Creates both if need be. As root, refuses those that another user could change. */
Claim *claim_take(Context *context, GError **error);
void claim_free(Claim *claim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Claim, claim_free)
