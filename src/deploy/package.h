/* Files that the system's package manager installed. We only ask it: nothing is held or diverted.
 */
#pragma once

#include "base/monitor.h"

/* The name of the package that owns this resolved path, or NULL. */
char *package_owning(const char *path);

/* To be said before such a file is deployed over. */
void package_warn_if_owned(const char *path, const Monitor *monitor);
