/* Tells from a binary whether it was compiled so that a profile can be put back on its source. */
#pragma once

#include "base/monitor.h"
#include "symbols/elf_file.h"

#define PROFILING_FLAGS \
    "-gline-tables-only -fdebug-info-for-profiling -funique-internal-linkage-names"

/* Fails without line tables, and warns of each flag that would make the profile better. */
bool build_flags_check(ElfFile *binary, const Monitor *monitor, GError **error);
