/*
 * How a daemon's windows reach its store. While a fleet's store is away they wait on the local
 * disk, within a bound, and each is delivered exactly once when it is back, also after a restart.
 */
#pragma once

#include "store/profiles.h"

typedef struct Outbox Outbox;

/* Opens nothing yet. `spool` is a folder, made when it is needed; `max_bytes` bounds it. */
Outbox *outbox_new(const char *location, const char *spool, uint64_t max_bytes);
void outbox_free(Outbox *outbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outbox, outbox_free)

/* Holds from the next window that is spooled. */
void outbox_set_bound(Outbox *outbox, uint64_t max_bytes);

/*
 * Succeeds once the window is durable, in the store or in the spool, and then delivers some of
 * what waits. The monitor is told when the store goes and returns, and of windows that the bound
 * pushed out, which are the oldest. A local store has no spool: its failure is the caller's.
 */
bool outbox_deliver(Outbox *outbox, const Profile *profile, const ProfileOrigin *origin,
                    const Monitor *monitor, GError **error);

/* The outbox's own connection, opened on first use; NULL while that fails. */
Store *outbox_store(Outbox *outbox, GError **error);

typedef struct {
    uint64_t waiting; /* windows in the spool */
    uint64_t waiting_bytes;
    uint64_t dropped; /* since the outbox was made */
} OutboxCounts;

OutboxCounts outbox_counts(const Outbox *outbox);
