/* Whether anybody but root and this user can decide what a path holds. */
#pragma once

#include "base/error.h"

/*
 * Fails with ERROR_DENIED, naming the weak part, when another user could change the file, a folder
 * above it or a symlink on the way. A sticky folder such as /tmp protects the entries that we own.
 */
bool trust_path(const char *path, GError **error);
