/* Finds the function that a user means. */
#pragma once

#include "base/error.h"
#include "profile/grouping.h"

/*
 * Marks, by GroupId, the groups of the function `name`: those with exactly that name or, failing
 * that, those that it matches as a filter would. The error suggests names that are alike.
 */
bool *lookup_function(const Grouping *grouping, const char *name, GError **error);
