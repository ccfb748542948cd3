/* The first half of the import: a recording's periods, summed by mapping record and offset. */
#pragma once

#include "formats/lnt/sampled.h"
#include "formats/perf_data/perf_file.h"
#include "symbols/recorded_run.h"

typedef struct {
    char *path;
    char *build_id; /* or NULL */
    uint64_t bias;  /* an address plus this is a file offset */
    GArray *hits;   /* of Hit, at file offsets; NULL if it has none */
} TalliedMapping;

typedef struct {
    GArray *totals;   /* of LntCounter, with names interned in the profile */
    GArray *mappings; /* of TalliedMapping */
    RecordedRun run;  /* its host is interned in the profile */
} Tally;

Tally *tally_new(const Source *source, LntProfile *profile, GError **error);
void tally_free(Tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)
