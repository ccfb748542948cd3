/* What each binary used over time. */
#pragma once

#include "store/history.h"
#include "views/table.h"

typedef struct {
    int64_t since_ns; /* of the range, or else of the history */
    int64_t until_ns;
    int64_t step_ns;
    /* A row for each step, build and event. A profile is shared among the steps that it lasts. */
    Table *rows;
} Timeline;

/* In round steps, about `steps` of them or fewer. */
Timeline *timeline_new(Store *store, const HistoryQuery *query, size_t steps, GError **error);
void timeline_free(Timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)
