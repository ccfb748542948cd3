/* A copy of a file in which every function that can move counts how often its blocks run. */
#pragma once

#include "base/monitor.h"
#include "formats/bolt/code_profile.h"
#include "rewrite/code/body.h"

/*
 * Makes the file of counters at `counters_path`, which any user may write, and returns the copy.
 * A function that fails the check loses its body.
 */
GBytes *instrument_make(const Program *program, GPtrArray *bodies, const char *counters_path,
                        const Monitor *monitor, GError **error);

/* The branches that the counters imply. Those of indirect calls are not known. */
CodeProfile *instrument_read(const GPtrArray *bodies, const char *counters_path, GError **error);
