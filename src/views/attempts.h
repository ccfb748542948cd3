/* Optimization attempts as rows. */
#pragma once

#include "store/attempts.h"
#include "views/table.h"

typedef struct {
    const Attempt *attempt;
    const char *output; /* where the candidate was written, or NULL */
    bool deployed;
} ResultRow;

/* What `optimize` prints: a row for each binary and, but in CSV, both sides' figures. */
char *results_render(const ResultRow *rows, size_t count, TableFormat format);

Table *attempts_table(const Attempt *const *attempts, size_t count);

/* The timed pairs of one attempt. */
Table *attempt_pairs_table(const Attempt *attempt);

/* Both sides' throughput, latency and so on; no rows if only a command's time was taken. */
Table *attempt_figures_table(const Attempt *attempt);

/* One object: its row, its figures, its pairs and its logs. */
void attempt_write_json(const Attempt *attempt, Json *json);
