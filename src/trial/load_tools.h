/* The load tools whose reports are understood with no expression. */
#pragma once

#include <stdbool.h>

/* NaN where the tool does not say. */
typedef struct {
    const char *tool;
    double throughput; /* a second */
    double latency_ms; /* the mean or else the median */
    double p99_ms;
    double failed_share; /* of the requests */
} LoadReport;

/* False unless the text is the report of one of them. */
bool load_report_parse(const char *text, LoadReport *report);

/* Whether this program is one of them. */
bool load_tool_named(const char *program);
