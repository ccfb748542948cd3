/* The rows of `diff`. */
#pragma once

#include "profile/diff.h"
#include "views/table.h"

/* An empty table for changes_add_rows(). */
Table *changes_table_new(GroupBy by, bool for_people);

/* The first `limit` rows, or all for 0. */
void changes_add_rows(Table *table, const Diff *diff, size_t limit, bool for_people);

/* Two sentences, each on a line: how the whole changed, and what was found. */
char *changes_describe(const Diff *diff);
