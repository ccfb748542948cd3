/* An installed file on its way to being replaced: held open, with its successor staged beside it.
 */
#pragma once

#include "deploy/installed.h"
#include "deploy/journal.h"

typedef struct {
    PathRecord *record; /* the journal's */
    Installed *installed;
    char *old_hash;
    Deployment *active; /* the record's entry for the installed file; NULL if that is not ours */
    int staged;         /* the successor, for reading; -1 until it is staged */
    char *new_hash;
} Swap;

/* Opens and hashes the file at the record's path. */
Swap *swap_open(PathRecord *record, GError **error);
void swap_free(Swap *swap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Swap, swap_free)

/* Refuses a file that may not be replaced, or whose last change is still pending. */
bool swap_is_possible(const Swap *swap, Successor successor, GError **error);

/*
 * Makes a durable copy of `source` in the installed file's folder, with that file's attributes. It
 * has no name yet, so a kill leaves nothing. `mtime` may be NULL.
 */
bool swap_stage(Swap *swap, const char *source, const int64_t *mtime, GError **error);

/*
 * Announces the staged `swaps` in the journal, and carries out all or none. For a deployment, each
 * record must start with it.
 */
bool swap_all(Journal *journal, const GPtrArray *swaps, bool is_rollback, const Monitor *monitor,
              GError **error);
