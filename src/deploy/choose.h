/* Which stored attempts a user means, who names installed files. */
#pragma once

#include "base/monitor.h"
#include "store/attempts.h"

typedef struct {
    const char *state; /* as in deploy.h */
    Store *store;
    bool takes_unchecked; /* a rewrite that was never checked will do */
    const Monitor *monitor;
    GPtrArray *attempts; /* what has been chosen */
    GPtrArray *paths;    /* where each goes */
} Choice;

Choice *choice_new(const char *state, Store *store, bool takes_unchecked, const Monitor *monitor);
void choice_free(Choice *choice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Choice, choice_free)

/* The newest accepted candidate that was made from the file at `path` and is not barred. */
bool choose_newest(Choice *choice, const char *path, GError **error);

/* The attempt with this id, which need not have been shown to be faster. */
bool choose_by_id(Choice *choice, const char *path, int64_t id, GError **error);

/* Adds the files that were accepted together with the chosen ones. */
bool choose_rest_of_sets(Choice *choice, GError **error);

/* Refuses a rewrite that was never checked, and says what to do. */
bool choose_require_checked(const Attempt *attempt, GError **error);
