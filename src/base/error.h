/*
 * The one error convention. A function that can fail takes a final `GError **error` and returns
 * false, NULL or -1. A message names the file, the cause and, where there is one, the remedy; it
 * starts in lower case and has no final stop. Callers add context with g_prefix_error().
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define ERROR_DOMAIN g_quark_from_static_string("perfsmith")

typedef enum {
    ERROR_FAILED,
    ERROR_USAGE, /* the request itself is wrong: exit status 2 */
    ERROR_NOT_FOUND,
    ERROR_DENIED,
    ERROR_CORRUPT,
    ERROR_UNSUPPORTED,
    ERROR_LIMIT, /* past a documented limit of size, nesting or count */
    ERROR_NO_SPACE,
    ERROR_CANCELLED,
} ErrorCode;

/* Sets the error and returns false, so that a failure is one `return fail(...)`. */
#define fail(...) (set_error(__VA_ARGS__), failed())

/* Like fail(), with the code taken from errno and its text appended to the message. */
#define fail_errno(...) (set_error_from_errno(__VA_ARGS__), failed())

/* These two are macros over this so that compilers and linters see the result in every caller. */
static inline bool failed(void)
{
    return false;
}

void set_error(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
void set_error_from_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline bool error_is(const GError *error, ErrorCode code)
{
    return g_error_matches(error, ERROR_DOMAIN, (int)code);
}
