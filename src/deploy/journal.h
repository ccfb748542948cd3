/*
 * The state folder: the originals, and one record for each path. A record does not say what is
 * installed now; it lists what we have put there, and the file's hash picks among those.
 */
#pragma once

#include "deploy/deploy.h"

/* An exchange that has been announced and not yet seen to its end. */
typedef struct {
    char *spare_name; /* beside the path: the new file before the exchange, the old one after */
    char *old_hash;
    char *new_hash;
    bool is_rollback; /* else the record's first deployment is the one under way */
} Exchange;

typedef struct {
    char *path;
    GPtrArray *deployments; /* newest first */
    bool rolled_back;       /* what is left are only files that others replaced earlier */
    Exchange pending;       /* all zero when there is none */
} PathRecord;

typedef struct {
    char *directory;
    int lock; /* -1 when the folder does not exist, and there are no records */
    GPtrArray *records;
    bool has_damage; /* a record could not be read, so any original may still be needed */
} Journal;

/* Waits for the lock, which is held until the journal is freed, and reads all records. */
Journal *journal_open(const char *state, bool create, const Monitor *monitor, GError **error);
void journal_free(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)

/* The record of a resolved path; an empty one is added if there is none. */
PathRecord *journal_record(Journal *journal, const char *path, GError **error);

/* Makes the record durable; one without deployments is removed. */
bool journal_save(const Journal *journal, const PathRecord *record, GError **error);

char *journal_original_path(const Journal *journal, const char *hash);

/* Copies the file to the originals, durably, and checks the copy against `hash`. */
bool journal_keep_original(const Journal *journal, int fd, const char *hash, GError **error);

/*
 * Removes an original unless a record names it. There is no sweep of the whole folder, so that the
 * loss of a record does not become the loss of its original.
 */
void journal_release_original(const Journal *journal, const char *hash);

void exchange_clear(Exchange *exchange);
