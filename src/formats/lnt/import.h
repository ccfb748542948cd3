/* Imports perf.data with LNT's totals, percentages and cut-offs. */
#pragma once

#include "formats/format.h"
#include "formats/lnt/model.h"

typedef struct {
    char *const *objdump;    /* the command's words; NULL: x86 in process, others by "objdump" */
    const char *binary_root; /* put before every recorded path; may be NULL */
} LntImportOptions;

/*
 * Gives a version 1 profile. As in LNT, recordings whose paths start with the source's are merged
 * in, if they are of other events.
 */
LntProfile *lnt_import(const Source *source, const LntImportOptions *options, GError **error);
