/*
 * Checks that a rewritten file does what its original does, on every path.
 *
 * The rewritten file claims, in its note of origin, which old instruction each new one stands for.
 * The check believes none of it. It shows that the two of each pair do the same, and that whatever
 * follows them, by a branch, a call or an exception, is again such a pair or the same old code.
 * Every byte of the original that has changed must be a patch that leads to the right pair.
 *
 * This folder reads the two files through src/rewrite/elf, and uses nothing of the code that made
 * them. docs/rewrite.md says what is proved and what is assumed.
 */
#pragma once

#include "rewrite/check/report.h"
#include "rewrite/elf/image.h"

/*
 * Faults are a result. It is an error, ERROR_UNSUPPORTED or ERROR_CORRUPT, if the files cannot be
 * compared at all. `report` is zeroed, and must be cleared in either case.
 */
bool check_images(const ElfImage *original, const ElfImage *rewritten, CheckReport *report,
                  GError **error);
bool check_files(const char *original, const char *rewritten, CheckReport *report, GError **error);
