/* The rows of `diff`. */
#pragma once

#include "profile/diff.h"
#include "views/report.h"

/* An empty table for changes_add_rows(). */
Table *changes_table_new(GroupBy by, bool for_people);

/* Returns the number of rows past the limit. A diff has one metric, so the choice needs none. */
size_t changes_add_rows(Table *table, const Diff *diff, const RowChoice *choice);

/* Two sentences, each on a line: how the whole changed, and what was found. */
char *changes_describe(const Diff *diff);
