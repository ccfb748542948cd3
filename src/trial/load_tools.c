#include "trial/load_tools.h"

#include "trial/figure.h"

#include <math.h>

/* Expressions for figure_read(); NULL where the tool does not say. */
typedef struct {
    const char *name;
    const char *throughput, *latency, *p99;
    const char *requests;
    const char *failures[5];
} LoadTool;

#define REDIS_SUMMARY "^\\s+avg\\s+min\\s+p50\\s+p95\\s+p99\\s+max\\s+"
#define REDIS_CSV "^\"[A-Z][^\"\\n]*\""
#define CSV_NUMBER ",\"[\\d.]+\""
#define WRK_SOCKETS "^\\s+Socket errors:.*"

static const LoadTool tools[] = {
    {"pgbench",
     "^tps = ([\\d.]+) \\((?:without initial|excluding) conn|"
     "^tps = ([\\d.]+) \\(including reconn",
     "^latency average = ([\\d.]+)",
     NULL,
     "^number of transactions actually processed: (\\d+)",
     {"^number of failed transactions: (\\d+)"}},
    {"wrk",
     "^Requests/sec:\\s+([\\d.]+)",
     "^\\s+Latency\\s+([\\d.]+)",
     "^\\s+99(?:\\.0+)?%\\s+([\\d.]+)",
     "^\\s+(\\d+) requests in ",
     {"^\\s+Non-2xx or 3xx responses: (\\d+)", WRK_SOCKETS "connect (\\d+),",
      WRK_SOCKETS "read (\\d+),", WRK_SOCKETS "write (\\d+),", WRK_SOCKETS "timeout (\\d+)"}},
    {"redis-benchmark",
     "(?:^|\\r)(?:[^\\r\\n]*: )?([\\d.]+) requests per second(?:, p50=|\\s*$)|" REDIS_CSV
     ",\"([\\d.]+)\"(?:" CSV_NUMBER "){6}\\s*$",
     "requests per second, p50=([\\d.]+)|" REDIS_SUMMARY "([\\d.]+)|" REDIS_CSV CSV_NUMBER
     ",\"([\\d.]+)\"",
     REDIS_SUMMARY "(?:[\\d.]+\\s+){4}([\\d.]+)|" REDIS_CSV "(?:" CSV_NUMBER "){5},\"([\\d.]+)\""},
};

static double read_figure(const char *expression, const char *text)
{
    g_autoptr(GRegex) pattern = expression ? figure_pattern_new(expression, NULL) : NULL;
    return pattern ? figure_read(pattern, text) : NAN;
}

static double failed_share(const LoadTool *tool, const char *text)
{
    double failures = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(tool->failures); i++)
        failures += fmax(read_figure(tool->failures[i], text), 0);
    return failures > 0 ? failures / fmax(read_figure(tool->requests, text), failures) : 0;
}

bool load_report_parse(const char *text, LoadReport *report)
{
    for (const LoadTool *tool = tools; tool < tools + G_N_ELEMENTS(tools); tool++) {
        double throughput = read_figure(tool->throughput, text);
        if (isnan(throughput))
            continue;
        *report = (LoadReport){tool->name, throughput, read_figure(tool->latency, text),
                               read_figure(tool->p99, text), failed_share(tool, text)};
        return true;
    }
    return false;
}

bool load_tool_named(const char *program)
{
    g_autofree char *name = g_path_get_basename(program);
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        if (g_str_equal(name, tools[i].name))
            return true;
    }
    return false;
}
