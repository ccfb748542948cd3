/* Finds binaries that have moved, by the substitutions and directories that find sources. */
#pragma once

#include "symbols/symbolizer.h"
#include "views/sources.h"

/*
 * Where the binary is now: after substitution, or else in one of the directories. Fails if that is
 * still the file at its own path, and there is no build id, and the run rules that file out.
 */
char *moved_binary_path(const SourceOptions *options, const Module *module, const RecordedRun *run,
                        GError **error);

/* Hands the symbolizer those of the profile's binaries that are found elsewhere. */
void moved_binaries_offer(const SourceOptions *options, const Profile *profile,
                          Symbolizer *symbolizer);
