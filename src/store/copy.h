#pragma once

#include "store/store.h"

/* What was new to the destination. */
typedef struct {
    uint64_t profiles;
    uint64_t attempts;
    uint64_t events;
    uint64_t runs;
} CopyCounts;

/*
 * Adds what `from` holds at this moment to `to`, but for jobs. It adds nothing twice, so it can be
 * run again after an interruption, or later for what is new. Ids change.
 */
bool store_copy(Store *from, Store *to, CopyCounts *counts, const Monitor *monitor, GError **error);
