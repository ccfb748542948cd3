/* What a deployment carries from the old file to the new: owner, mode and extended attributes. */
#pragma once

#include "base/error.h"

bool attributes_copy(int from, int to, const char *name, GError **error);

/* False also when they cannot be read. */
bool attributes_equal(int a, int b);
