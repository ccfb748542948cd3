#include "formats/numaprof/sum.h"

/* Binaries that only later processes have are placed from here on, above any real address. */
#define FIRST_SPARE_ADDRESS (UINT64_C(1) << 60)
#define SPARE_SPAN (UINT64_C(1) << 40)

static const char *intern(NumaProfile *sum, const char *text)
{
    return g_string_chunk_insert_const(sum->strings, text);
}

/* Where `sum` has the binary loaded. */
static uint64_t base_in(NumaProfile *sum, const char *file)
{
    uint64_t spare = FIRST_SPARE_ADDRESS;
    for (size_t i = 0; i < sum->mappings->len; i++) {
        const NumaMapping *mapping = &g_array_index(sum->mappings, NumaMapping, i);
        if (g_str_equal(mapping->file, file))
            return mapping->base;
        spare = MAX(spare, mapping->upper);
    }
    const NumaMapping added = {
        .lower = spare, .upper = spare + SPARE_SPAN, .file = intern(sum, file), .base = spare};
    g_array_append_val(sum->mappings, added);
    return spare;
}

/* Each process loads a binary at another address, and one instruction must stay one place. */
static void add_symbols(NumaProfile *sum, const NumaProfile *more)
{
    const NumaMapping *previous = NULL;
    uint64_t base = 0;
    for (uint32_t i = 0; i < more->symbols->len; i++) {
        NumaSymbol symbol = *numa_symbol(more, i);
        const NumaMapping *mapping = numa_find_mapping(more, symbol.address);
        if (mapping && mapping != previous) {
            base = base_in(sum, mapping->file);
            previous = mapping;
        }
        if (mapping)
            symbol.address = symbol.address - mapping->base + base;
        symbol.function = intern(sum, symbol.function);
        symbol.file = intern(sum, symbol.file);
        symbol.binary = intern(sum, symbol.binary);
        g_array_append_val(sum->symbols, symbol);
    }
}

static void add_entries(NumaProfile *sum, const NumaProfile *more, uint32_t first_symbol)
{
    for (NumaSide side = 0; side < NUMA_SIDES; side++) {
        for (size_t i = 0; i < more->entries[side]->len; i++) {
            NumaEntry entry = *numa_entry(more, side, i);
            for (uint32_t level = 0; level < entry.depth; level++)
                entry.stack[level] += first_symbol;
            g_array_append_val(sum->entries[side], entry);
        }
    }
    for (size_t i = 0; i < more->unrecovered->len; i++) {
        NumaUnrecovered entry = g_array_index(more->unrecovered, NumaUnrecovered, i);
        entry.symbol += first_symbol;
        g_array_append_val(sum->unrecovered, entry);
    }
}

static void add_counts(uint64_t *sum, const uint64_t *more, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sum[i] = saturating_add(sum[i], more[i]);
}

static void add_sampling(NumaSampling *sum, const NumaSampling *more)
{
    sum->samples = saturating_add(sum->samples, more->samples);
    sum->without_address = saturating_add(sum->without_address, more->without_address);
    sum->without_node = saturating_add(sum->without_node, more->without_node);
    sum->on_stack = saturating_add(sum->on_stack, more->on_stack);
    sum->lost_records = saturating_add(sum->lost_records, more->lost_records);
    sum->lost_allocations = saturating_add(sum->lost_allocations, more->lost_allocations);
}

bool numa_add(NumaProfile *sum, const NumaProfile *more, GError **error)
{
    if (sum->node_count != more->node_count)
        return fail(error, ERROR_UNSUPPORTED, "it has %zu NUMA nodes, and the first file %zu",
                    more->node_count, sum->node_count);
    if (sum->sampling.frequency != more->sampling.frequency)
        return fail(
            error, ERROR_UNSUPPORTED,
            "it was not sampled at the rate of the first file, so their counts do not add up");
    add_entries(sum, more, sum->symbols->len);
    add_symbols(sum, more);
    g_array_append_vals(sum->threads, more->threads->data, more->threads->len);
    numa_stats_add(&sum->total, &more->total);
    add_sampling(&sum->sampling, &more->sampling);
    add_counts(sum->matrix, more->matrix, (sum->node_count + 1) * sum->node_count);
    add_counts(sum->peak_pages, more->peak_pages, sum->node_count);
    g_array_set_size(sum->distances, MAX(sum->distances->len, more->distances->len));
    add_counts((uint64_t *)(void *)sum->distances->data,
               (const uint64_t *)(void *)more->distances->data, more->distances->len);
    return true;
}
