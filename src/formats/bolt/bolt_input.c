#include "formats/bolt/bolt_input.h"

#include "base/order.h"

#include <inttypes.h>

/* The link-time address of each location that lies in the binary, and 0 for the others. */
static uint64_t *find_addresses(const Profile *profile, ElfFile *binary)
{
    g_autofree bool *is_binary = g_new0(bool, profile->modules->len + 1);
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        const Module *module = profile_module(profile, id);
        is_binary[id] = module->kind == MODULE_ELF && module->build_id &&
                        elf_file_has_identity(binary, module->build_id);
    }
    uint64_t *addresses = g_new0(uint64_t, profile->locations->len + 1);
    for (LocationId id = 0; id < profile->locations->len; id++) {
        const Location *location = profile_location(profile, id);
        if (is_binary[location->module] &&
            !elf_file_offset_to_address(binary, location->offset, &addresses[id]))
            addresses[id] = 0;
    }
    return addresses;
}

static uint64_t leaf_address(const Profile *profile, const uint64_t *addresses,
                             const Sample *sample)
{
    size_t depth;
    const LocationId *stack = profile_stack(profile, sample->stack, &depth);
    return depth > 0 ? addresses[stack[0]] : 0;
}

BoltCoverage bolt_coverage(const Profile *profile, ElfFile *binary)
{
    BoltCoverage coverage = {0};
    g_autofree uint64_t *addresses = find_addresses(profile, binary);
    for (size_t i = 0; i < profile->branches.edges->len; i++) {
        const Edge *branch = &g_array_index(profile->branches.edges, Edge, i);
        if (addresses[branch->from] || addresses[branch->to])
            coverage.branches = saturating_add(coverage.branches, branch->count);
    }
    g_autofree uint64_t *samples = g_new0(uint64_t, profile->metrics->len + 1);
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        if (!leaf_address(profile, addresses, sample))
            continue;
        samples[sample->metric] = saturating_add(samples[sample->metric], sample->count);
        if (samples[sample->metric] > coverage.samples) {
            coverage.samples = samples[sample->metric];
            coverage.metric = sample->metric;
        }
    }
    return coverage;
}

GBytes *bolt_encode_branches(const Profile *profile, ElfFile *binary)
{
    g_autofree uint64_t *addresses = find_addresses(profile, binary);
    GString *out = g_string_new(NULL);
    /* An end in another module is address 0, so that calls from outside still count as entries. */
    for (size_t i = 0; i < profile->branches.edges->len; i++) {
        const Edge *branch = &g_array_index(profile->branches.edges, Edge, i);
        if (addresses[branch->from] || addresses[branch->to])
            g_string_append_printf(out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
                                   addresses[branch->from], addresses[branch->to], branch->count,
                                   branch->mispredicts);
    }
    for (size_t i = 0; i < profile->ranges.edges->len; i++) {
        const Edge *range = &g_array_index(profile->ranges.edges, Edge, i);
        if (addresses[range->from] && addresses[range->to] >= addresses[range->from])
            g_string_append_printf(out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n",
                                   addresses[range->from], addresses[range->to], range->count);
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

GBytes *bolt_encode_samples(const Profile *profile, ElfFile *binary)
{
    MetricId metric = bolt_coverage(profile, binary).metric;
    g_autofree uint64_t *addresses = find_addresses(profile, binary);
    size_t count;
    const ElfSymbol *symbols = elf_file_functions(binary, &count);
    g_autofree unsigned *local_numbers = number_locals(symbols, count);

    GString *out = g_string_new("no_lbr ");
    append_name(out, profile->metrics->len ? profile_metric(profile, metric)->name : "none", 0);
    g_string_append(out, ":\n");
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        uint64_t address = sample->metric == metric ? leaf_address(profile, addresses, sample) : 0;
        const ElfSymbol *function = address ? find_function(symbols, count, address) : NULL;
        if (!function)
            continue;
        g_string_append(out, "1 ");
        append_name(out, function->name, local_numbers[function - symbols]);
        g_string_append_printf(out, " %" PRIx64 " %" PRIu64 "\n", address - function->address,
                               sample->count);
    }
    return g_string_free_to_bytes(out);
}
