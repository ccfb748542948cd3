/* A PathRecord as text. docs/deploy.md specifies the format. */
#pragma once

#include "deploy/journal.h"

char *record_file_format(const PathRecord *record);

/* Fills an empty record, all but the `original` of its deployments. */
bool record_file_read(const char *file, PathRecord *record, GError **error);
