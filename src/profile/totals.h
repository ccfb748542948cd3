/* What each group cost, by itself and with all that it called. */
#pragma once

#include "profile/grouping.h"

typedef struct {
    uint64_t count;
    uint64_t value;
} Amount;

static inline void amount_add(Amount *amount, const Sample *sample)
{
    amount->count = saturating_add(amount->count, sample->count);
    amount->value = saturating_add(amount->value, sample->value);
}

typedef struct {
    GroupId group;
    MetricId metric;
    Amount self;
    Amount total; /* a sample counts once, however often the group is on its stack */
} Total;

/* All samples of each metric, by MetricId. Free it with g_free(). */
Amount *totals_of_metrics(const Profile *profile);

/* The number of samples, of all metrics together. */
uint64_t totals_sample_count(const Profile *profile);

/* The first metric that has samples; 0 if none has. */
MetricId totals_default_metric(const Profile *profile);

/* An array of Total: one for each group and metric that has samples, in no order. */
GArray *totals_of_groups(const Grouping *grouping);

/* The same, ordered by `count` classes of samples whose numbers take the metrics' place. */
GArray *totals_of_classes(const Grouping *grouping, const uint32_t *class_of_sample, size_t count);

typedef enum { NEIGHBOURS_CALLERS, NEIGHBOURS_CALLEES } Neighbours;

/* The same as totals_of_groups(), but only of the samples with these indexes (uint32_t). */
GArray *totals_of_samples(const Grouping *grouping, const GArray *samples);

/*
 * Likewise for the groups that directly call, or are called by, a group marked in `is_chosen`.
 * Total is what went through that call, and self is the part spent in the called function itself.
 */
GArray *totals_of_neighbours(const Grouping *grouping, const GArray *samples, const bool *is_chosen,
                             Neighbours which);
