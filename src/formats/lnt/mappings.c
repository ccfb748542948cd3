/*
 * A build's recording has a mapping for every library of every process, so they are not scanned.
 * Each is filed under the one or two aligned blocks, of a size that fits its own, that it touches.
 */
#include "formats/lnt/mappings.h"

#include "base/order.h"

#include <stdbool.h>

static const unsigned block_bits[] = {22, 30, 46, 63};

struct TimedMappings {
    GTree *by_time;   /* and then by start, highest first; owns the mappings */
    GPtrArray *lists; /* of arrays of mappings, oldest first */
    IdTable blocks;   /* block and its size to an index into `lists` */
};

static int compare_mappings(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const TimedMapping *first = left;
    const TimedMapping *second = right;
    if (first->time != second->time)
        return first->time < second->time ? -1 : 1;
    return (first->start < second->start) - (first->start > second->start);
}

TimedMappings *timed_mappings_new(void)
{
    TimedMappings *mappings = g_new0(TimedMappings, 1);
    mappings->by_time = g_tree_new_full(compare_mappings, NULL, g_free, NULL);
    mappings->lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    return mappings;
}

void timed_mappings_free(TimedMappings *mappings)
{
    g_tree_unref(mappings->by_time);
    g_ptr_array_unref(mappings->lists);
    id_table_clear(&mappings->blocks);
    g_free(mappings);
}

static size_t count_until(const GPtrArray *list, uint64_t time)
{
    return COUNT_LEADING(i, list->len, ((const TimedMapping *)list->pdata[i])->time <= time);
}

void timed_mappings_add(TimedMappings *mappings, const TimedMapping *mapping)
{
    if (g_tree_lookup_node(mappings->by_time, mapping))
        return;
    TimedMapping *added = g_memdup2(mapping, sizeof *mapping);
    g_tree_insert(mappings->by_time, added, NULL);
    const unsigned *bits = block_bits;
    if (added->end < added->start)
        return;
    while ((added->end >> *bits) - (added->start >> *bits) > 1)
        bits++;
    for (uint64_t block = added->start >> *bits; block <= added->end >> *bits; block++) {
        uint32_t index = id_table_intern(&mappings->blocks, block, *bits, mappings->lists->len);
        if (index == mappings->lists->len)
            g_ptr_array_add(mappings->lists, g_ptr_array_new());
        GPtrArray *list = mappings->lists->pdata[index];
        g_ptr_array_insert(list, (int)count_until(list, added->time), added);
    }
}

/* Of the mappings of one time, LNT tries only the one that starts nearest below the address. */
static bool is_match(const TimedMappings *mappings, const TimedMapping *mapping, uint64_t address)
{
    if (address < mapping->start || address > mapping->end)
        return false;
    TimedMapping key = {mapping->time, address};
    return g_tree_node_key(g_tree_lower_bound(mappings->by_time, &key)) == mapping;
}

uint32_t timed_mappings_find(const TimedMappings *mappings, uint64_t time, uint64_t address)
{
    const TimedMapping *best = NULL;
    for (size_t size = 0; size < G_N_ELEMENTS(block_bits); size++) {
        unsigned bits = block_bits[size];
        uint32_t index = id_table_find(&mappings->blocks, address >> bits, bits);
        if (index == ID_NONE)
            continue;
        const GPtrArray *list = mappings->lists->pdata[index];
        for (size_t i = count_until(list, time); i-- > 0;) {
            const TimedMapping *mapping = list->pdata[i];
            if (best && mapping->time <= best->time)
                break;
            if (is_match(mappings, mapping, address))
                best = mapping;
        }
    }
    return best ? best->id : ID_NONE;
}
