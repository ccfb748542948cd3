/* What the daemon remembers of a path, in its standing in the store, and what `status` shows. */
#pragma once

#include "daemon/config.h"

/* The outcomes that are not a verdict's name. */
#define OUTCOME_ACCEPTED "accepted" /* and not yet handed on to be deployed */
#define OUTCOME_WAITING "waiting"   /* for a person to deploy it */
#define OUTCOME_DEPLOYED "deployed"
#define OUTCOME_ROLLED_BACK "rolled back"
#define OUTCOME_FAILED "failed" /* for a reason that says nothing about the binary */

typedef struct {
    char *path;
    double share;

    /* The last attempt. `original_hash` is NULL if there has been none. */
    char *original_hash;
    char *gates; /* a hash of the hook and the commands that it had to pass */
    int64_t attempt;
    int64_t time_ns;
    int64_t branches;
    int faults; /* attempts in a row, up to this one, that could not be carried out */
    GArray *fingerprint;
    char *outcome;
    char *reason;
} Memo;

/* An empty one if the path has none. */
Memo *memo_load(Store *store, const Config *config, const char *path, GError **error);
void memo_free(Memo *memo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Memo, memo_free)

void memo_set_outcome(Memo *memo, const char *outcome, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Saves it with the outcome as the path's state. */
bool memo_save(const Memo *memo, Store *store, const Config *config, GError **error);

/* Saves it with another state, which holds for now. */
bool memo_save_as(const Memo *memo, Store *store, const Config *config, const char *state,
                  const char *reason, GError **error);
