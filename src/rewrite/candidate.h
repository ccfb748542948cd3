/* Links and checks, until what is linked passes. */
#pragma once

#include "base/monitor.h"
#include "rewrite/check/report.h"
#include "rewrite/code/layout.h"

/*
 * A function whose copy fails the check loses its body, and the file is linked again. `is_hot` may
 * be NULL. `report` is zeroed, and gets the check of the file that is returned.
 */
GBytes *candidate_make(const Program *program, GPtrArray *bodies, const GArray *layout,
                       const bool *is_hot, CheckReport *report, const Monitor *monitor,
                       GError **error);
