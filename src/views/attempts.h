/* Optimization attempts as rows. */
#pragma once

#include "store/attempts.h"
#include "views/table.h"

/* Three cells: speedup, speedup_low and speedup_high. People see the interval in the second. */
void table_add_speedup(Table *table, double speedup, double low, double high);

/* What `optimize` prints. `output` is where the candidate was written, or NULL. */
Table *results_table_new(void);
void results_table_add(Table *table, const Attempt *attempt, const char *output, bool deployed);

/* Of a list of Attempt. */
Table *attempts_table(const GPtrArray *attempts);

/* The timed pairs of one attempt. */
Table *attempt_pairs_table(const Attempt *attempt);
