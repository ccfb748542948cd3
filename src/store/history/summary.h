/* The per-function roll-up that is stored beside each profile, and sums of many of them. */
#pragma once

#include "base/error.h"
#include "profile/totals.h"

/* What the profile's functions and binaries cost, packed as docs/store.md describes. */
GBytes *summary_pack(const Profile *profile);

typedef struct {
    LocationId location; /* ID_NONE for samples without a stack */
    MetricId metric;
    Amount self;
    Amount total;
} SummaryRow;

typedef struct {
    /* One location for each row's function, and, once finished, its own samples. No callers. */
    Profile *profile;
    GArray *rows; /* of SummaryRow */

    GroupBy by;
    IdTable row_index;
    struct ZSTD_DCtx_s *decompressor;
} Summary;

/* `by` is GROUP_BY_FUNCTION or GROUP_BY_BINARY. */
Summary *summary_new(GroupBy by);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)

bool summary_add(Summary *summary, const void *packed, size_t size, GError **error);
void summary_finish(Summary *summary);

/* The rows as totals_of_groups() would give them; `grouping` is of the summary's profile. */
GArray *summary_totals(const Summary *summary, const Grouping *grouping);
