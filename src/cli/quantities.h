/*
 * Options' values that have a unit. Each function leaves its result as it is if `text` is NULL,
 * and names `option` in its error.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* As text_parse_duration(). */
bool cli_parse_duration(const char *option, const char *text, double *seconds, GError **error);
bool cli_parse_positive_duration(const char *option, const char *text, double *seconds,
                                 GError **error);

/* As text_parse_size(). */
bool cli_parse_size(const char *option, const char *text, uint64_t *bytes, GError **error);

/* "5", "2.5%" or "2,5 %", above 0. */
bool cli_parse_percent(const char *option, const char *text, double *percent, GError **error);
