/*
 * How far a candidate has come on its way into service, or out again. It is a file on the local
 * disk, so that a daemon that was killed goes on from there, with or without the store.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef enum {
    STAGE_DEPLOY,
    STAGE_RESTART,
    STAGE_WATCH,
    STAGE_ROLL_BACK,
    STAGE_RESTART_ORIGINAL,
    STAGE_REPORT,
    STAGE_DONE,
} Stage;

typedef struct {
    char *path;
    int64_t attempt;
    Stage stage;
    /* The hashes are known before the file is touched. */
    char *original_hash;
    char *candidate_hash;
    int64_t deployed_ns;
    /* Known once its fate is decided: the event for the store's log. */
    char *ending;
    char *reason;
    int64_t ended_ns;
    bool is_resumed; /* an earlier daemon left it; this is not saved */
} Ticket;

Ticket *ticket_new(const char *path, int64_t attempt);
void ticket_free(Ticket *ticket);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ticket, ticket_free)

/* Not so after a person's rollback, which is done already and bars nothing. */
bool ticket_failed_its_watch(const Ticket *ticket);

/* One that is done is removed. */
bool ticket_save(const Ticket *ticket, const char *folder, GError **error);

Ticket *ticket_load(const char *file, GError **error);

#define TICKET_SUFFIX ".ticket"
