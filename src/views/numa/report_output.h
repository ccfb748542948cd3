/* A NUMA report as text for people, as CSV and as JSON. */
#pragma once

#include "views/numa/report.h"
#include "views/table.h"

/* At most `limit` rows of each ranking; 0 for all. CSV has only the rankings. */
void numa_report_render(const NumaReport *report, TableFormat format, size_t limit, GString *out);

/* What that gives for JSON, as the whole document. */
void numa_report_write_json(const NumaReport *report, size_t limit, Json *json);

/* One ranking, which `name` names as the JSON does. */
bool numa_ranking_parse(const char *name, NumaRanking *ranking, GError **error);
Table *numa_ranking_table(const NumaReport *report, NumaRanking ranking, size_t limit);
