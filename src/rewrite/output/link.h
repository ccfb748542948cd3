/*
 * Makes the new file: the original's loaded bytes with their patches, a segment of new code, a
 * segment of its unwind tables, and then what is not loaded.
 */
#pragma once

#include "rewrite/code/layout.h"

typedef struct {
    const Program *program;
    const GPtrArray *bodies;
    const GArray *layout;
    const bool *is_hot;        /* for each function; may be NULL */
    const char *counters_path; /* if set, the copies count their runs in this file */
} LinkInput;

/* A refusal is a phrase that starts with "it". */
GBytes *link_file(const LinkInput *input, GError **error);

/* Of the file at `counters_path`. */
uint64_t link_counters_size(const GPtrArray *bodies);
