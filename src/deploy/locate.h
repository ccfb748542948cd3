/*
 * Finding the record of a path. A deployed file may have moved since, mostly with its folder. It is
 * then known by its content, and its part of the record moves with it.
 */
#pragma once

#include "deploy/journal.h"

typedef enum {
    LOCATE_TO_READ,   /* a move is noted in memory only, so no record may be saved afterwards */
    LOCATE_TO_CHANGE, /* a move is written down */
} LocatePurpose;

/* The record of the file that `path` leads to; an empty one is added if there is none. */
PathRecord *locate_record(Journal *journal, const char *path, LocatePurpose purpose,
                          GError **error);

/*
 * For a `record` without deployments, the record of a former path that now leads to the same place,
 * where someone else's file is. Otherwise `record` itself.
 */
PathRecord *locate_former(const Journal *journal, PathRecord *record);
