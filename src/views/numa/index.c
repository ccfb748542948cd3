#include "views/numa/index.h"

bool numa_sum_add(GArray *sums, IdTable *keys, const void *key, uint32_t subkey,
                  const NumaSymbol *symbol, NumaPlace place)
{
    uint32_t index = id_table_intern(keys, (uintptr_t)key, subkey, sums->len);
    bool is_new = index == sums->len;
    if (is_new)
        g_array_append_vals(sums, &(NumaSum){symbol}, 1);
    numa_stats_add(&g_array_index(sums, NumaSum, index).sides[place.side], &place.entry->stats);
    return is_new;
}

static GHashTable *table_of_arrays(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
}

static GArray *array_under(GHashTable *table, const char *key, size_t item_size)
{
    GArray *array = g_hash_table_lookup(table, key);
    if (!array) {
        array = g_array_new(FALSE, FALSE, item_size);
        g_hash_table_insert(table, (char *)key, array);
    }
    return array;
}

static void add_place(NumaIndex *index, const NumaSymbol *symbol, NumaPlace place)
{
    GHashTable *functions = g_hash_table_lookup(index->binaries, symbol->binary);
    if (!functions) {
        functions = table_of_arrays();
        g_hash_table_insert(index->binaries, (char *)symbol->binary, functions);
    }
    g_array_append_val(array_under(functions, symbol->function, sizeof place), place);
}

static void add_entries(NumaIndex *index, const NumaProfile *numa)
{
    g_auto(IdTable) function_keys = {0};
    g_auto(IdTable) line_keys = {0};
    for (NumaSide side = 0; side < NUMA_SIDES; side++) {
        for (size_t i = 0; i < numa->entries[side]->len; i++) {
            NumaPlace place = {numa_entry(numa, side, i), side};
            const NumaSymbol *symbol = numa_symbol(numa, place.entry->stack[0]);
            numa_sum_add(index->functions, &function_keys, symbol->function, 0, symbol, place);
            uint32_t next = index->lines->len;
            uint32_t line = symbol->has_line ? symbol->line : ID_NONE;
            if (numa_sum_add(index->lines, &line_keys, symbol->file, line, symbol, place))
                g_array_append_val(array_under(index->files, symbol->file, sizeof next), next);
            add_place(index, symbol, place);
        }
    }
}

NumaIndex *numa_index_new(const NumaProfile *numa)
{
    NumaIndex *index = g_new(NumaIndex, 1);
    *index = (NumaIndex){
        .functions = g_array_new(FALSE, FALSE, sizeof(NumaSum)),
        .lines = g_array_new(FALSE, FALSE, sizeof(NumaSum)),
        .files = table_of_arrays(),
        .binaries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                          (GDestroyNotify)g_hash_table_unref),
        .file_names = g_hash_table_new(g_str_hash, g_str_equal),
        .binary_names = g_hash_table_new(g_str_hash, g_str_equal),
    };
    add_entries(index, numa);
    for (size_t i = 0; i < numa->symbols->len; i++) {
        const NumaSymbol *symbol = numa_symbol(numa, i);
        if (!symbol->has_file)
            continue;
        g_hash_table_add(index->file_names, (char *)symbol->file);
        g_hash_table_add(index->binary_names, (char *)symbol->binary);
    }
    return index;
}

void numa_index_free(NumaIndex *index)
{
    g_array_unref(index->functions);
    g_array_unref(index->lines);
    g_hash_table_unref(index->files);
    g_hash_table_unref(index->binaries);
    g_hash_table_unref(index->file_names);
    g_hash_table_unref(index->binary_names);
    g_free(index);
}
