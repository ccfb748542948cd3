/* What a function trace adds to the rows of a report. */
#pragma once

#include "profile/calls.h"
#include "profile/totals.h"

/*
 * Each group's figures, by GroupId, with no calls where they do not hold: after a filter or a
 * merge, or for groups that are not functions. Gives matching rows the tracer's own total.
 */
CallFigures *report_match_calls(const Grouping *grouping, GArray *rows);
