/* `export --to gcc`: version 2 of the file that gcc/auto-profile.cc reads for -fauto-profile. */
#include "base/put.h"
#include "formats/format.h"
#include "formats/gcc/source_counts.h"

#include <dwarf.h>

#define GCOV_MAGIC UINT32_C(0x67636461)
#define TAG_NAMES UINT32_C(0xaa000000)
#define TAG_FUNCTIONS UINT32_C(0xac000000)
#define TAG_MODULES UINT32_C(0xae000000)

enum {
    FORMAT_VERSION = 2,
    INDIRECT_CALL_HISTOGRAM = 3,
    OLDEST_GCC = 12, /* before it, a string's length is in words */
    FIRST_GCC_WITH_DISCRIMINATORS = 13,
    NEWEST_GCC = 15,
    /* gcc shares a count among a block's edges in whole numbers. */
    COUNT_SCALE = 100,
};

typedef struct {
    GByteArray *functions;
    GByteArray *names;
    GHashTable *name_numbers;
} Encoder;

static void put_count(GByteArray *out, uint64_t count)
{
    put_u64(out, MIN(count, UINT32_MAX) * COUNT_SCALE);
}

static uint32_t name_number(Encoder *encoder, const char *name)
{
    void *known;
    if (g_hash_table_lookup_extended(encoder->name_numbers, name, NULL, &known))
        return GPOINTER_TO_UINT(known);
    uint32_t number = g_hash_table_size(encoder->name_numbers);
    g_hash_table_insert(encoder->name_numbers, (void *)name, GUINT_TO_POINTER(number));
    put_u32(encoder->names, strlen(name) + 1);
    put_string(encoder->names, name);
    return number;
}

static void put_position(Encoder *encoder, const PositionCount *count)
{
    GByteArray *out = encoder->functions;
    put_u32(out, count->position);
    put_u32(out, g_hash_table_size(count->targets));
    put_count(out, count->count);
    GHashTableIter targets;
    g_hash_table_iter_init(&targets, count->targets);
    for (void *name, *calls; g_hash_table_iter_next(&targets, &name, &calls);) {
        put_u32(out, INDIRECT_CALL_HISTOGRAM);
        put_u64(out, name_number(encoder, name));
        put_count(out, GPOINTER_TO_SIZE(calls));
    }
}

static void put_instance(Encoder *encoder, const FunctionInstance *instance)
{
    put_u32(encoder->functions, name_number(encoder, instance->name));
    put_u32(encoder->functions, g_hash_table_size(instance->counts));
    put_u32(encoder->functions, g_hash_table_size(instance->inlined));
    GHashTableIter items;
    g_hash_table_iter_init(&items, instance->counts);
    for (void *count; g_hash_table_iter_next(&items, NULL, &count);)
        put_position(encoder, count);
    g_hash_table_iter_init(&items, instance->inlined);
    for (void *inlined; g_hash_table_iter_next(&items, &inlined, NULL);) {
        put_u32(encoder->functions, ((const FunctionInstance *)inlined)->position);
        put_instance(encoder, inlined);
    }
}

/* gcc passes over a section's length. */
static void put_section(GByteArray *out, uint32_t tag, uint32_t count, const GByteArray *items)
{
    put_u32(out, tag);
    put_u32(out, 0);
    put_u32(out, count);
    if (items)
        put_bytes(out, items->data, items->len);
}

static GBytes *encode(GHashTable *functions)
{
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    g_autoptr(GByteArray) names = g_byte_array_new();
    g_autoptr(GHashTable) name_numbers = g_hash_table_new(g_str_hash, g_str_equal);
    Encoder encoder = {encoded, names, name_numbers};
    name_number(&encoder, ""); /* gcc asserts that no function has the number 0 */
    GHashTableIter items;
    g_hash_table_iter_init(&items, functions);
    for (void *function; g_hash_table_iter_next(&items, &function, NULL);) {
        put_count(encoded, ((const FunctionInstance *)function)->entries);
        put_instance(&encoder, function);
    }
    GByteArray *out = g_byte_array_new();
    put_u32(out, GCOV_MAGIC);
    put_u32(out, FORMAT_VERSION);
    put_u32(out, 0);
    put_section(out, TAG_NAMES, g_hash_table_size(name_numbers), names);
    put_section(out, TAG_FUNCTIONS, g_hash_table_size(functions), encoded);
    put_section(out, TAG_MODULES, 0, NULL);
    return g_byte_array_free_to_bytes(out);
}

/* The newest that made a unit, from producers such as "GNU C17 12.2.0 -O2"; or 0. */
static unsigned gcc_version(Dwarf *dwarf)
{
    unsigned newest = 0;
    Dwarf_Die root, split;
    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, &split) == 0;) {
        Dwarf_Attribute attribute;
        const char *producer =
            dwarf_formstring(dwarf_attr(split.addr ? &split : &root, DW_AT_producer, &attribute));
        g_auto(GStrv) words = g_strsplit(producer ?: "", " ", 4);
        if (g_strv_length(words) >= 3 && g_str_equal(words[0], "GNU") &&
            !g_str_equal(words[1], "AS"))
            newest = MAX(newest, (unsigned)g_ascii_strtoull(words[2], NULL, 10));
    }
    return newest;
}

static GBytes *write_gcc(const Export *export, GError **error)
{
    const char *path = elf_file_path(export->code_file);
    g_autoptr(Dwarf) dwarf =
        dwarf_begin_elf(elf_file_handle(export->code_file), DWARF_C_READ, NULL);
    unsigned version = gcc_version(dwarf);
    if (version == 0) {
        set_error(error, ERROR_UNSUPPORTED,
                  "%s has no debug info of gcc's; name the file as it was before it was stripped "
                  "with --binary, or compile with gcc -g and record that",
                  path);
        return NULL;
    }
    if (version < OLDEST_GCC || version > NEWEST_GCC) {
        set_error(error, ERROR_UNSUPPORTED,
                  "%s was compiled by gcc %u; only gcc %d to %d read this kind of profile", path,
                  version, OLDEST_GCC, NEWEST_GCC);
        return NULL;
    }
    g_autoptr(GHashTable) functions = source_counts_new(export->code, export->code_file, dwarf,
                                                        version >= FIRST_GCC_WITH_DISCRIMINATORS);
    if (g_hash_table_size(functions) == 0) {
        set_error(error, ERROR_UNSUPPORTED,
                  "the debug info of %s has none of the functions that ran; compile them with -g",
                  path);
        return NULL;
    }
    /* The vectorizer of gcc 12 divides by a count of zero. */
    monitor_note(export->monitor, "for: gcc -g -fauto-profile=FILE%s",
                 version == OLDEST_GCC ? " -fno-tree-loop-vectorize" : "");
    return encode(functions);
}

static const Writer writer = {
    .name = "gcc",
    .is_binary = true,
    .chooses_binary = true,
    .needs_original = true,
    .needs_branches = true,
    .write = write_gcc,
};
REGISTER_WRITER(writer);
