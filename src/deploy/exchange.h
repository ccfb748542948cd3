/*
 * Carrying out the exchanges that records announce, and finishing or undoing those that were cut
 * short.
 *
 * The files themselves say how far a set has come. Every new file gets its spare name before the
 * first exchange, and no spare name goes before the last. So while any spare name holds a new file,
 * the set is incomplete and is undone; from then on it is completed. Neither needs room on the
 * disk.
 */
#pragma once

#include "deploy/journal.h"

/* Where one announced exchange takes place. */
typedef struct {
    PathRecord *record;
    int directory;
    const char *name;
    int staged; /* the new file, still without a name; -1 during recovery */
} ExchangeSite;

/* All or none. When it fails, each path holds what it would have held. */
bool exchange_perform(Journal *journal, const ExchangeSite *sites, size_t count,
                      const Monitor *monitor, GError **error);

/* Finishes or undoes the exchanges, going by the files that it finds, and records the outcome. */
bool exchange_settle(Journal *journal, const ExchangeSite *sites, size_t count,
                     const Monitor *monitor, GError **error);

/* Settles whatever an earlier run left pending. What cannot be settled yet is only a warning. */
void exchange_recover(Journal *journal, const Monitor *monitor);
