/*
 * Turns the profile of one build of a program into a profile of another. The result is a guess. It
 * only chooses a layout, so a wrong one can cost speed but never correctness.
 */
#pragma once

#include "formats/bolt/code_profile.h"
#include "rewrite/elf/image.h"

/* Sets `share` to the part of the profile, by instructions run, whose blocks were found again. */
CodeProfile *match_profile(const CodeProfile *profile, const ElfImage *old, const ElfImage *new,
                           double *share, GError **error);
