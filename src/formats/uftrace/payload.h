/*
 * Recorded arguments and return values. They carry no length, so to step over them takes the
 * specifications that the trace was recorded with.
 */
#pragma once

#include "formats/uftrace/files.h"
#include "formats/uftrace/info.h"
#include "formats/uftrace/tasks.h"

typedef struct PayloadRules PayloadRules;

PayloadRules *payload_rules_new(const UftraceInfo *info, const char *directory);
void payload_rules_free(PayloadRules *rules);

/* The values after a function's entry, or after its exit; empty if no rule covers it. */
GArray *payload_layout(PayloadRules *rules, CodePlace place, const char *name, bool is_exit);

/* `is_whole` is false if the file ends first. */
bool payload_skip(const GArray *layout, Stream *stream, bool *is_whole, GError **error);
bool payload_skip_event(Stream *stream, bool *is_whole, GError **error);
