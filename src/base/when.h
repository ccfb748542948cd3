/* Times as people type and read them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/*
 * "now", "today", "yesterday 14:00", "monday", "2h", "3 days ago", "2026-03-01",
 * "2026-03-01T14:00:00Z", "1 March 2026 2pm", "14:30", "@1772373600". A time without a zone is
 * local. A date that could be read two ways is a usage error that gives both.
 */
bool when_parse(const char *text, int64_t now_ns, int64_t *time_ns, GError **error);

/* The same, with `zone` for the local one. */
bool when_parse_in(const char *text, int64_t now_ns, GTimeZone *zone, int64_t *time_ns,
                   GError **error);

/* Also takes a span within a day, "yesterday 14:00-15:00"; for one time, `end_ns` is set to 0. */
bool when_parse_span(const char *text, int64_t now_ns, GTimeZone *zone, int64_t *start_ns,
                     int64_t *end_ns, GError **error);

/* "2026-03-01 14:00:00", in local time. */
char *when_format_local(int64_t time_ns);

/* "2026-03-01T13:00:00Z". */
char *when_format_iso(int64_t time_ns);
