/* The exception tables of the new code. */
#pragma once

#include "rewrite/output/new_code.h"

/*
 * Appends the table of one part to `out`, whose first byte is at `base`. Returns its address, or 0
 * if the function has none. An instruction that was in no call site is in none again.
 */
uint64_t call_sites_write(const NewCode *code, const CodePart *part, uint64_t base,
                          GByteArray *out);
