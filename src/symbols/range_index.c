#include "symbols/range_index.h"

#include "base/order.h"

typedef struct {
    uint64_t start;
    uint64_t end;
    uint32_t value;
    uint32_t outer; /* the last earlier range that holds `start`, or ID_NONE */
} Range;

void range_index_clear(RangeIndex *index)
{
    g_clear_pointer(&index->ranges, g_array_unref);
}

void range_index_add(RangeIndex *index, uint64_t start, uint64_t end, uint32_t value)
{
    if (!index->ranges)
        index->ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    if (start < end)
        g_array_append_vals(index->ranges, &(Range){start, end, value}, 1);
}

DEFINE_ASCENDING(compare_starts, Range, start)

static uint32_t widen_until_held(const Range *ranges, uint32_t position, uint64_t address)
{
    while (position != ID_NONE && ranges[position].end <= address)
        position = ranges[position].outer;
    return position;
}

void range_index_finish(RangeIndex *index)
{
    if (!index->ranges)
        return;
    g_array_sort(index->ranges, compare_starts); /* stable */
    Range *ranges = (Range *)index->ranges->data;
    for (uint32_t i = 0; i < index->ranges->len; i++)
        ranges[i].outer = widen_until_held(ranges, i ? i - 1 : ID_NONE, ranges[i].start);
}

uint32_t range_index_find(const RangeIndex *index, uint64_t address)
{
    if (!index->ranges)
        return ID_NONE;
    const Range *ranges = (const Range *)index->ranges->data;
    uint32_t before = COUNT_LEADING(i, index->ranges->len, ranges[i].start <= address);
    uint32_t position = widen_until_held(ranges, before ? before - 1 : ID_NONE, address);
    return position == ID_NONE ? ID_NONE : ranges[position].value;
}
