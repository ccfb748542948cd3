#include "formats/gcc/coverage.h"

#include "base/order.h"

DEFINE_ASCENDING(by_start, AddressPair, from)

void pairs_sort(GArray *pairs)
{
    g_array_sort(pairs, by_start);
}

size_t pairs_up_to(const GArray *pairs, uint64_t address)
{
    return COUNT_LEADING(i, pairs->len, g_array_index(pairs, AddressPair, i).from <= address);
}

GArray *coverage_of_ranges(const GArray *ranges)
{
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(AddressPair));
    for (size_t i = 0; i < ranges->len; i++) {
        const AddressPair *range = &g_array_index(ranges, AddressPair, i);
        if (!range->from || range->to < range->from)
            continue;
        AddressPair ends[] = {{range->from, .count = range->count},
                              {range->to + 1, .count = -range->count}};
        g_array_append_vals(changes, ends, G_N_ELEMENTS(ends));
    }
    pairs_sort(changes);
    GArray *coverage = g_array_new(FALSE, FALSE, sizeof(AddressPair));
    const AddressPair *change = (const AddressPair *)(void *)changes->data;
    uint64_t count = 0;
    for (size_t i = 0; i < changes->len; i++) {
        count += change[i].count;
        if (i + 1 == changes->len || change[i + 1].from != change[i].from)
            g_array_append_vals(coverage, &(AddressPair){change[i].from, .count = count}, 1);
    }
    return coverage;
}

uint64_t coverage_within(const GArray *coverage, uint64_t start, uint64_t end)
{
    uint64_t highest = 0;
    size_t before = pairs_up_to(coverage, start);
    for (size_t i = before > 0 ? before - 1 : 0; start < end && i < coverage->len; i++) {
        const AddressPair *step = &g_array_index(coverage, AddressPair, i);
        if (step->from >= end)
            break;
        highest = MAX(highest, step->count);
    }
    return highest;
}
