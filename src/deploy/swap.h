/* The atomic exchange of an installed file, and the recovery of one that was cut short. */
#pragma once

#include "deploy/installed.h"
#include "deploy/journal.h"

/*
 * A durable copy of `source` in the installed file's folder, with its attributes. It has no name
 * yet, so a kill leaves nothing. Returns a descriptor for reading, and the copy's hash.
 */
int swap_stage(const Installed *installed, const char *source, const int64_t *mtime, char **hash,
               GError **error);

/* Announces the exchange in the journal. For a deployment, the record must start with it. */
bool swap_announce(Journal *journal, PathRecord *record, const char *old_hash, const char *new_hash,
                   bool is_rollback, GError **error);

/* Carries out the announced exchange. When it fails, the path holds what it would have held. */
bool swap_perform(Journal *journal, PathRecord *record, const Installed *installed, int staged,
                  const Monitor *monitor, GError **error);

/* Finishes or undoes a pending exchange, going by the files that it finds. */
bool swap_recover(Journal *journal, PathRecord *record, const Monitor *monitor, GError **error);
