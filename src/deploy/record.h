/*
 * The journal's record of one path, and its form as a file, which docs/internals.md specifies. A
 * record does not say what is installed now; it lists what we have put there, and the file's hash
 * picks among those.
 */
#pragma once

#include "deploy/deployment.h"

/* An exchange that has been announced and not yet seen to its end. */
typedef struct {
    char *spare_name; /* beside the path: the new file before the exchange, the old one after */
    char *old_hash;
    char *new_hash;
    char *set;        /* shared by the exchanges that are all to happen, or none; or NULL */
    bool is_rollback; /* else the record's first deployment is the one under way */
} Exchange;

void exchange_clear(Exchange *exchange);

typedef struct {
    char *path;
    GPtrArray *deployments; /* newest first */
    bool rolled_back;       /* what is left are only files that others replaced earlier */
    Exchange pending;       /* all zero when there is none */
} PathRecord;

PathRecord *path_record_new(const char *path);
void path_record_free(PathRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathRecord, path_record_free)

/* The newest deployment of the file with this hash, which may be NULL; or NULL. */
Deployment *path_record_find(const PathRecord *record, const char *deployed_hash);

/* The deployment that was made last; NULL if it has been rolled back, or there is none. */
const Deployment *path_record_latest(const PathRecord *record);

/* The deployment that tells of the file that is there now, with its `state`; or NULL. */
Deployment *path_record_describe(const PathRecord *record);

char *path_record_format(const PathRecord *record);

/* Leaves out the `original` of its deployments. */
PathRecord *path_record_read(const char *file, GError **error);
