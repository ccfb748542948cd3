/* The line table of a unit's copies. */
#pragma once

#include "rewrite/output/new_code.h"

#include <elfutils/libdw.h>

/*
 * Appends a table for `parts`, which are of const CodePart *. File N of the unit is its file N + 1.
 * False, with nothing written, if the unit has no lines.
 */
bool debug_lines_write(Dwarf_Die *unit, const GPtrArray *parts, GByteArray *out);
