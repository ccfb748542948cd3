/* Writes JIT code as a perf map, which has no times: where pieces overlap, the newest is kept. */
#pragma once

#include "symbols/jit/code.h"

/* Takes the text piece by piece; returns false to stop. */
typedef bool (*MapOutput)(const GString *text, void *data, GError **error);

/*
 * Gives the lines in order of address, with no overlaps, of the pieces whose order is at least
 * `first_order`. `overwritten` is how many pieces lost part of their range to another name.
 */
bool jit_write_static_map(JitCode *code, uint32_t first_order, MapOutput output, void *data,
                          size_t *overwritten, GError **error);
