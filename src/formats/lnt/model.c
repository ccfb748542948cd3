#include "formats/lnt/model.h"

enum {
    MAX_INSTRUCTIONS = 10 * 1000 * 1000,
    MAX_COUNTERS = 50 * 1000 * 1000,
};

static void function_free(void *data)
{
    LntFunction *function = data;
    g_array_unref(function->counters);
    g_array_unref(function->instructions);
    g_array_unref(function->line_counters);
    g_free(function);
}

LntProfile *lnt_profile_new(unsigned version)
{
    LntProfile *profile = g_new0(LntProfile, 1);
    profile->version = version;
    profile->counters = g_array_new(FALSE, FALSE, sizeof(LntCounter));
    profile->functions = g_ptr_array_new_with_free_func(function_free);
    profile->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    profile->strings = g_string_chunk_new(1 << 14);
    return profile;
}

void lnt_profile_free(LntProfile *profile)
{
    g_array_unref(profile->counters);
    g_ptr_array_unref(profile->functions);
    g_hash_table_unref(profile->by_name);
    g_string_chunk_free(profile->strings);
    g_bytes_unref(profile->stored);
    for (size_t i = 0; i < LNT_CODE_SECTIONS; i++) {
        g_bytes_unref(profile->packed[i]);
        g_bytes_unref(profile->unpacked[i]);
    }
    g_free(profile);
}

const char *lnt_intern(LntProfile *profile, const char *text)
{
    return g_string_chunk_insert_const(profile->strings, text);
}

LntFunction *lnt_add_function(LntProfile *profile, const char *name)
{
    LntFunction *function = g_hash_table_lookup(profile->by_name, name);
    if (function)
        return function;
    function = g_new0(LntFunction, 1);
    function->name = name;
    function->counters = g_array_new(FALSE, FALSE, sizeof(LntCounter));
    function->instructions = g_array_new(FALSE, FALSE, sizeof(LntInstruction));
    function->line_counters = g_array_new(FALSE, FALSE, sizeof(LntCounter));
    g_ptr_array_add(profile->functions, function);
    g_hash_table_insert(profile->by_name, (char *)name, function);
    return function;
}

void lnt_add_instruction(LntFunction *function, uint64_t address, const char *text)
{
    LntInstruction added = {address, text, function->line_counters->len};
    g_array_append_val(function->instructions, added);
    function->length = MAX(function->length, function->instructions->len);
}

void lnt_add_line_counter(LntFunction *function, const LntCounter *counter)
{
    GArray *instructions = function->instructions;
    g_array_index(instructions, LntInstruction, instructions->len - 1).counter_count++;
    g_array_append_vals(function->line_counters, counter, 1);
}

bool lnt_size_within_limits(const LntSize *size, GError **error)
{
    if (size->instructions > MAX_INSTRUCTIONS)
        return fail(error, ERROR_LIMIT, "it has more than the limit of %d instructions",
                    MAX_INSTRUCTIONS);
    if (size->counters > MAX_COUNTERS)
        return fail(error, ERROR_LIMIT, "it has more than the limit of %d counter values",
                    MAX_COUNTERS);
    if (size->text_bytes > LNT_MAX_DECOMPRESSED)
        return fail(error, ERROR_LIMIT, "its text comes to more than the limit of %d MiB",
                    (int)(LNT_MAX_DECOMPRESSED >> 20));
    return true;
}

static int compare_counters(const void *left, const void *right)
{
    return strcmp(((const LntCounter *)left)->name, ((const LntCounter *)right)->name);
}

GArray *lnt_sorted_counters(const GArray *counters)
{
    GArray *sorted = g_array_copy((GArray *)counters);
    g_array_sort(sorted, compare_counters);
    return sorted;
}

static int compare_functions(const void *left, const void *right)
{
    return strcmp((*(LntFunction *const *)left)->name, (*(LntFunction *const *)right)->name);
}

GPtrArray *lnt_sorted_functions(const LntProfile *profile)
{
    GPtrArray *sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, profile->functions, NULL, NULL);
    g_ptr_array_sort(sorted, compare_functions);
    return sorted;
}
