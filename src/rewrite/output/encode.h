/* The bytes of the new code. */
#pragma once

#include "rewrite/output/counter_code.h"
#include "rewrite/output/new_code.h"

/*
 * Appends to `out`, whose first byte is at `base`. Instructions are copied from `file`, the
 * original with its addresses patched. `counters` is needed only if the code counts.
 */
void encode_new_code(const NewCode *code, const GByteArray *file, const Counters *counters,
                     uint64_t base, GByteArray *out);
