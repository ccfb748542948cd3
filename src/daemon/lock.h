/* Makes sure that a daemon is the only one of its store and of its state folder. */
#pragma once

#include "daemon/context.h"

typedef struct {
    int store; /* the locks, or -1 */
    int state;
} DaemonLock;

/* Creates both if need be. As root, refuses those that another user could change. */
DaemonLock *daemon_lock_take(Context *context, GError **error);
void daemon_lock_free(DaemonLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DaemonLock, daemon_lock_free)
