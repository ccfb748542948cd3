#include "formats/bolt/bolt_input.h"

#include "base/cursor.h"
#include "base/order.h"

#include <inttypes.h>

/* KIND NAME OFFSET for each end of a branch, and then MISPREDICTS COUNT. */
enum { COUNT_LINE_FIELDS = 8 };

GBytes *bolt_encode_branches(const CodeProfile *profile)
{
    GString *out = g_string_new(NULL);
    /* An end in another module is address 0, so that calls from outside still count as entries. */
    for (size_t i = 0; i < profile->branches->len; i++) {
        const AddressPair *branch = &g_array_index(profile->branches, AddressPair, i);
        g_string_append_printf(out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
                               branch->from, branch->to, branch->count, branch->mispredicts);
    }
    for (size_t i = 0; i < profile->ranges->len; i++) {
        const AddressPair *range = &g_array_index(profile->ranges, AddressPair, i);
        g_string_append_printf(out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", range->from,
                               range->to, range->count);
    }
    return g_string_free_to_bytes(out);
}

/* For each local symbol, its place from 1 among the locals of its name; else 0. */
static unsigned *number_locals(const ElfSymbol *symbols, size_t count)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned *numbers = g_new0(unsigned, count + 1);
    for (size_t i = 0; i < count; i++) {
        if (symbols[i].binding != STB_LOCAL)
            continue;
        numbers[i] = GPOINTER_TO_UINT(g_hash_table_lookup(seen, symbols[i].name)) + 1;
        g_hash_table_insert(seen, (void *)symbols[i].name, GUINT_TO_POINTER(numbers[i]));
    }
    return numbers;
}

/* Always the same one among aliases, whose samples BOLT would not add up. */
static const ElfSymbol *find_function(const ElfSymbol *symbols, size_t count, uint64_t address)
{
    size_t before = COUNT_LEADING(i, count, symbols[i].address <= address);
    for (; before > 0; before--) {
        const ElfSymbol *symbol = &symbols[before - 1];
        if (symbol->type != STT_NOTYPE && symbol->size > 0)
            return address - symbol->address < symbol->size ? symbol : NULL;
    }
    return NULL;
}

static void append_name(GString *out, const char *name, unsigned local_number)
{
    for (; *name; name++) {
        if (*name == ' ' || *name == '\\')
            g_string_append_c(out, '\\');
        g_string_append_c(out, g_ascii_iscntrl(*name) ? '?' : *name);
    }
    if (local_number)
        g_string_append_printf(out, "/%u", local_number);
}

GBytes *bolt_encode_samples(const CodeProfile *profile, ElfFile *binary)
{
    size_t count;
    const ElfSymbol *symbols = elf_file_functions(binary, &count);
    g_autofree unsigned *local_numbers = number_locals(symbols, count);

    GString *out = g_string_new("no_lbr ");
    append_name(out, profile->event ? profile->event : "none", 0);
    g_string_append(out, ":\n");
    for (size_t i = 0; i < profile->samples->len; i++) {
        const AddressPair *sample = &g_array_index(profile->samples, AddressPair, i);
        const ElfSymbol *function = find_function(symbols, count, sample->from);
        if (!function)
            continue;
        g_string_append(out, "1 ");
        append_name(out, function->name, local_numbers[function - symbols]);
        g_string_append_printf(out, " %" PRIx64 " %" PRIu64 "\n", sample->from - function->address,
                               sample->count);
    }
    return g_string_free_to_bytes(out);
}

/* NAME/N for each local function, and NAME for each function that alone has that name. */
static GHashTable *index_names(ElfFile *binary)
{
    size_t count;
    const ElfSymbol *symbols = elf_file_functions(binary, &count);
    g_autofree unsigned *local_numbers = number_locals(symbols, count);
    GHashTable *addresses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < count; i++) {
        void *address = GSIZE_TO_POINTER(symbols[i].address);
        if (local_numbers[i])
            g_hash_table_insert(
                addresses, g_strdup_printf("%s/%u", symbols[i].name, local_numbers[i]), address);
        bool is_shared = g_hash_table_contains(addresses, symbols[i].name);
        if (!is_shared || !local_numbers[i])
            g_hash_table_insert(addresses, g_strdup(symbols[i].name), address);
        else if (local_numbers[i] > 1)
            g_hash_table_insert(addresses, g_strdup(symbols[i].name), NULL);
    }
    return addresses;
}

/* A local function may also be NAME/FILE/N. */
static uint64_t address_of(GHashTable *addresses, const char *name, const char *offset)
{
    g_autofree char *bare = g_strndup(name, strcspn(name, "/"));
    void *start = g_hash_table_lookup(addresses, name) ?: g_hash_table_lookup(addresses, bare);
    return start ? GPOINTER_TO_SIZE(start) + g_ascii_strtoull(offset, NULL, 16) : 0;
}

void bolt_decode_counts(GBytes *fdata, ElfFile *binary, CodeProfile *profile)
{
    g_autoptr(GHashTable) addresses = index_names(binary);
    Cursor lines = cursor_over(g_bytes_get_data(fdata, NULL), g_bytes_get_size(fdata));
    size_t length;
    for (const char *start; (start = cursor_until(&lines, '\n', &length));) {
        g_autofree char *line = g_strndup(start, length);
        g_auto(GStrv) fields = g_strsplit(line, " ", COUNT_LINE_FIELDS + 1);
        if (g_strv_length(fields) == COUNT_LINE_FIELDS)
            code_profile_add(profile->branches, address_of(addresses, fields[1], fields[2]),
                             address_of(addresses, fields[4], fields[5]),
                             g_ascii_strtoull(fields[7], NULL, 10));
    }
}
