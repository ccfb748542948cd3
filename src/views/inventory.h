/* The rows of `list`: what a store holds. */
#pragma once

#include "store/history.h"
#include "views/table.h"

/* `entries` is of ProfileEntry. */
Table *inventory_of_profiles(const GPtrArray *entries, bool with_hosts);

Table *inventory_of_binaries(Store *store, const HistoryQuery *query, size_t limit, GError **error);

/* A fleet's jobs, each with how far its rollout has come. */
Table *inventory_of_jobs(Store *store, size_t limit, GError **error);
