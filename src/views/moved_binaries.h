/* Finds binaries that have moved, by the substitutions and directories that find sources. */
#pragma once

#include "symbols/symbolizer.h"
#include "views/sources.h"

/* Where the binary is now: after substitution, or else in one of the directories. */
char *moved_binary_path(const SourceOptions *options, const char *path);

/* Hands the symbolizer those of the profile's binaries that are found elsewhere. */
void moved_binaries_offer(const SourceOptions *options, const Profile *profile,
                          Symbolizer *symbolizer);
