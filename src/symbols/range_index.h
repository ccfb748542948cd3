/* Address ranges that may nest, each with a number. A zeroed index is empty and ready. */
#pragma once

#include "base/id_table.h"

typedef struct {
    GArray *ranges;
} RangeIndex;

void range_index_clear(RangeIndex *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RangeIndex, range_index_clear)

/* Add outer ranges before those inside them, and all of them before range_index_finish(). */
void range_index_add(RangeIndex *index, uint64_t start, uint64_t end, uint32_t value);
void range_index_finish(RangeIndex *index);

/* The value of the innermost range that holds `address`, or ID_NONE. */
uint32_t range_index_find(const RangeIndex *index, uint64_t address);
