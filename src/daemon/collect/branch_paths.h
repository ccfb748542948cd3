/* Branches cost the target something, so they are taken only where they can lead to a gain. */
#pragma once

#include "daemon/config.h"

/* The files that exist now, are allowed, and can be optimized or have been. */
GStrv branch_paths_find(const Config *config);
