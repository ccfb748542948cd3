/* Optimization attempts as rows. */
#pragma once

#include "store/attempts.h"
#include "views/table.h"

/* What `optimize` prints. `output` is where the candidate was written, or NULL. */
Table *results_table_new(void);
void results_table_add(Table *table, const Attempt *attempt, const char *output, bool deployed);

Table *attempts_table(const Attempt *const *attempts, size_t count);

/* The timed pairs of one attempt. */
Table *attempt_pairs_table(const Attempt *attempt);

/* Both sides' throughput, latency and so on; no rows if only a command's time was taken. */
Table *attempt_figures_table(const Attempt *attempt);

/* One object: its row, its figures, its pairs and its logs. */
void attempt_write_json(const Attempt *attempt, Json *json);
