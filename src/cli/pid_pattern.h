/* `%p` in a file's name: each recorder's own process id when writing, and any when reading. */
#pragma once

#include "base/error.h"

char *pid_pattern_fill(const char *pattern);

/*
 * The `operands`, in order, with each that has `%p` and is no file itself replaced by the files
 * that it matches. Fails if one matches none.
 */
GStrv pid_pattern_expand(const char *const *operands, GError **error);
