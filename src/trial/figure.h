/* Taking a number from a program's output, as programs print them. */
#pragma once

#include "base/error.h"

/* A regular expression whose first group, or else whose match, has the number or is beside it. */
GRegex *figure_pattern_new(const char *expression, GError **error);

/*
 * The number; the geometric mean, if the pattern matches several times; or NaN. Thousands may be
 * separated, and the point may be a comma. A time with a unit is given in milliseconds, and k, M
 * and G are multiplied out.
 */
double figure_read(const GRegex *pattern, const char *text);

/* Whether the first match is a rate, such as requests a second, so that more is better. */
bool figure_is_rate(const GRegex *pattern, const char *text);
