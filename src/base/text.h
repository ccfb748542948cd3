/* Users' text on its way out, and the quantities that users type. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Appends `text` with control characters and invalid UTF-8 spelled as \xNN, safe for a terminal. */
void text_append_printable(GString *out, const char *text);
char *text_printable(const char *text);

/* The words as a shell would take them, for messages. */
char *text_join_command(char *const *argv);

/* Splits a command into words as a shell would, expanding nothing. `what` names its source. */
GStrv text_split_command(const char *command, const char *what, GError **error);

/* "90", "1.5s", "250ms", "10 min", "1h30m", "7d", "1w"; a bare number is seconds. */
bool text_parse_duration(const char *text, double *seconds, GError **error);

/* "4096", "512K", "64 MB", "2GiB"; every unit is a power of 1024. */
bool text_parse_size(const char *text, uint64_t *bytes, GError **error);

/*
 * The same for a limit past which something is deleted, where a slip must not pass: a number other
 * than 0 needs a unit, and "6m", which could be months, is refused.
 */
bool text_parse_age_limit(const char *text, double *seconds, GError **error);
bool text_parse_size_limit(const char *text, uint64_t *bytes, GError **error);

/* Lower-case hex, two digits a byte. */
char *text_hex(const void *bytes, size_t size);
