/*
 * The changes to the original's bytes that send execution to the new code. Each puts the address
 * of a copy where that of the old code stood. `file` holds the original's loaded bytes.
 */
#pragma once

#include "rewrite/output/new_code.h"

/* Moves a function's address, wherever it stands, or nowhere. `section` holds the new code. */
void patch_addresses(const NewCode *code, size_t section, GByteArray *file);

/*
 * Patches table slots, puts a jump at each old entry that has room for one, and retargets the
 * branches of old code that will still run: split-off parts, and those for which `is_hot` is set.
 */
void patch_control_flow(const NewCode *code, const bool *is_hot, GByteArray *file);
