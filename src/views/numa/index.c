#include "views/numa/index.h"

bool numa_sum_add(GArray *sums, IdTable *keys, const void *key, uint32_t subkey,
                  const NumaPlace *place)
{
    uint32_t index = id_table_intern(keys, (uintptr_t)key, subkey, sums->len);
    bool is_new = index == sums->len;
    if (is_new)
        g_array_append_vals(sums, &(NumaSum){place->symbol}, 1);
    NumaSum *sum = &g_array_index(sums, NumaSum, index);
    if (place->stats)
        numa_stats_add(&sum->sides[place->side], place->stats);
    sum->without_address = saturating_add(sum->without_address, place->without_address);
    return is_new;
}

static GHashTable *table_of_arrays(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
}

static void add_under(GHashTable *table, const char *key, const NumaPlace *place)
{
    GArray *places = g_hash_table_lookup(table, key);
    if (!places) {
        places = g_array_new(FALSE, FALSE, sizeof(NumaPlace));
        g_hash_table_insert(table, (char *)key, places);
    }
    g_array_append_vals(places, place, 1);
}

static void add_place(NumaIndex *index, IdTable *function_keys, const NumaPlace *place)
{
    const NumaSymbol *symbol = place->symbol;
    numa_sum_add(index->functions, function_keys, symbol->function, 0, place);
    add_under(index->files, symbol->file, place);
    GHashTable *functions = g_hash_table_lookup(index->binaries, symbol->binary);
    if (!functions) {
        functions = table_of_arrays();
        g_hash_table_insert(index->binaries, (char *)symbol->binary, functions);
    }
    add_under(functions, symbol->function, place);
}

static void add_places(NumaIndex *index, const NumaProfile *numa)
{
    g_auto(IdTable) function_keys = {0};
    for (NumaSide side = 0; side < NUMA_SIDES; side++) {
        for (size_t i = 0; i < numa->entries[side]->len; i++) {
            const NumaEntry *entry = numa_entry(numa, side, i);
            NumaPlace place = {numa_symbol(numa, entry->stack[0]), &entry->stats, side};
            add_place(index, &function_keys, &place);
        }
    }
    for (size_t i = 0; i < numa->unrecovered->len; i++) {
        const NumaUnrecovered *entry = &g_array_index(numa->unrecovered, NumaUnrecovered, i);
        NumaPlace place = {numa_symbol(numa, entry->symbol), NULL, NUMA_ACCESS_SIDE, entry->count};
        add_place(index, &function_keys, &place);
    }
}

NumaIndex *numa_index_new(const NumaProfile *numa)
{
    NumaIndex *index = g_new(NumaIndex, 1);
    *index = (NumaIndex){
        .functions = g_array_new(FALSE, FALSE, sizeof(NumaSum)),
        .files = table_of_arrays(),
        .binaries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                          (GDestroyNotify)g_hash_table_unref),
        .file_names = g_hash_table_new(g_str_hash, g_str_equal),
        .binary_names = g_hash_table_new(g_str_hash, g_str_equal),
    };
    add_places(index, numa);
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
    g_hash_table_unref(index->files);
    g_hash_table_unref(index->binaries);
    g_hash_table_unref(index->file_names);
    g_hash_table_unref(index->binary_names);
    g_free(index);
}

GArray *numa_sum_lines(const GArray *places, const char *binary)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(NumaSum));
    g_auto(IdTable) keys = {0};
    for (size_t i = 0; places && i < places->len; i++) {
        const NumaPlace *place = &g_array_index(places, NumaPlace, i);
        const NumaSymbol *symbol = place->symbol;
        if (!binary || g_str_equal(binary, symbol->binary))
            numa_sum_add(lines, &keys, symbol->file, symbol->has_line ? symbol->line : ID_NONE,
                         place);
    }
    return lines;
}

void numa_write_stats(Json *json, const char *key, const NumaStats *stats)
{
    json_begin_object(json, key);
    for (size_t i = 0; i < NUMA_METRICS; i++)
        json_uint(json, numa_metric_names[i], stats->of[i]);
    json_end_object(json);
}

void numa_begin_pair(Json *json, const char *key, const NumaSum *sum)
{
    json_begin_object(json, key);
    numa_write_stats(json, "access", &sum->sides[NUMA_ACCESS_SIDE]);
    numa_write_stats(json, "alloc", &sum->sides[NUMA_ALLOC_SIDE]);
    if (sum->without_address > 0)
        json_uint(json, "withoutAddress", sum->without_address);
}

void numa_write_lines(Json *json, const char *key, const NumaIndex *index, const char *source,
                      const char *binary)
{
    g_autofree char *path = numa_normalise_path(source);
    g_autoptr(GArray) lines = numa_sum_lines(g_hash_table_lookup(index->files, path), binary);
    json_begin_object(json, key);
    for (size_t i = 0; i < lines->len; i++) {
        const NumaSum *sum = &g_array_index(lines, NumaSum, i);
        char line[sizeof "4294967295"] = NUMA_UNKNOWN;
        if (sum->first->has_line)
            g_snprintf(line, sizeof line, "%u", sum->first->line);
        numa_begin_pair(json, line, sum);
        json_string(json, "func", sum->first->function);
        json_end_object(json);
    }
    json_end_object(json);
}
