/* The per-function roll-up that is stored beside each profile, and sums of many of them. */
#pragma once

#include "base/error.h"
#include "profile/filter.h"
#include "profile/totals.h"

/*
 * What the profile's functions and binaries cost. If it `is_split`, that is kept apart for each
 * command, cgroup and sampled build, so that a filter can choose among them.
 */
GBytes *summary_pack(const Profile *profile, bool is_split);

/* Whether split summaries know all that the filter asks about. */
bool summary_serves(const Filter *filter);

typedef struct {
    LocationId location; /* ID_NONE for samples without a stack */
    MetricId metric;
    Amount self;
    Amount total;
} SummaryRow;

typedef struct {
    /* One location for each row's function, and, once finished, its own samples. No callers. */
    Profile *profile;
    GArray *rows;      /* of SummaryRow */
    bool has_left_out; /* any sample, for the filter */

    GroupBy by;
    const Filter *filter;
    IdTable row_index;
    struct ZSTD_DCtx_s *decompressor;
} Summary;

/* `by` is GROUP_BY_FUNCTION or GROUP_BY_BINARY. With a filter, add only summaries that are split.
 */
Summary *summary_new(GroupBy by, const Filter *filter);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)

bool summary_add(Summary *summary, const void *packed, size_t size, GError **error);
void summary_finish(Summary *summary);

/* The rows as totals_of_groups() would give them; `grouping` is of the summary's profile. */
GArray *summary_totals(const Summary *summary, const Grouping *grouping);
