#include "formats/bolt/code_profile.h"

CodeProfile *code_profile_new(void)
{
    CodeProfile *profile = g_new0(CodeProfile, 1);
    profile->branches = g_array_new(FALSE, FALSE, sizeof(AddressPair));
    profile->ranges = g_array_new(FALSE, FALSE, sizeof(AddressPair));
    profile->samples = g_array_new(FALSE, FALSE, sizeof(AddressPair));
    return profile;
}

void code_profile_free(CodeProfile *profile)
{
    g_array_unref(profile->branches);
    g_array_unref(profile->ranges);
    g_array_unref(profile->samples);
    g_free(profile->event);
    g_free(profile);
}

void code_profile_add(GArray *pairs, uint64_t from, uint64_t to, uint64_t count)
{
    AddressPair pair = {from, to, count};
    if (count > 0 && (from || to))
        g_array_append_val(pairs, pair);
}

void code_profile_append(CodeProfile *into, const CodeProfile *from)
{
    g_array_append_vals(into->branches, from->branches->data, from->branches->len);
    g_array_append_vals(into->ranges, from->ranges->data, from->ranges->len);
    g_array_append_vals(into->samples, from->samples->data, from->samples->len);
    if (!into->event)
        into->event = g_strdup(from->event);
}

uint64_t code_profile_total(const GArray *pairs)
{
    uint64_t total = 0;
    for (size_t i = 0; i < pairs->len; i++)
        total = saturating_add(total, g_array_index(pairs, AddressPair, i).count);
    return total;
}

/*
 * The link-time address of each location that lies in the binary, and 0 for the others. Of the
 * modules without a build id, only the one at `path`, which may be NULL, is the binary.
 */
static uint64_t *find_addresses(const Profile *profile, ElfFile *binary, const char *path)
{
    g_autofree bool *is_binary = g_new0(bool, profile->modules->len + 1);
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        const Module *module = profile_module(profile, id);
        is_binary[id] =
            module->kind == MODULE_ELF &&
            (path ? !module->build_id && g_str_equal(module->path, path)
                  : module->build_id && elf_file_has_identity(binary, module->build_id));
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

static BoltCoverage coverage_of(const Profile *profile, const uint64_t *addresses)
{
    BoltCoverage coverage = {0};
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

BoltCoverage bolt_coverage(const Profile *profile, ElfFile *binary)
{
    g_autofree uint64_t *addresses = find_addresses(profile, binary, NULL);
    return coverage_of(profile, addresses);
}

static CodeProfile *extract(const Profile *recording, ElfFile *file, const char *path)
{
    CodeProfile *profile = code_profile_new();
    g_autofree uint64_t *addresses = find_addresses(recording, file, path);
    for (size_t i = 0; i < recording->branches.edges->len; i++) {
        const Edge *branch = &g_array_index(recording->branches.edges, Edge, i);
        AddressPair pair = {addresses[branch->from], addresses[branch->to], branch->count,
                            branch->mispredicts};
        if (pair.from || pair.to)
            g_array_append_val(profile->branches, pair);
    }
    for (size_t i = 0; i < recording->ranges.edges->len; i++) {
        const Edge *range = &g_array_index(recording->ranges.edges, Edge, i);
        if (addresses[range->from] && addresses[range->to] >= addresses[range->from])
            code_profile_add(profile->ranges, addresses[range->from], addresses[range->to],
                             range->count);
    }
    MetricId metric = coverage_of(recording, addresses).metric;
    if (recording->metrics->len > 0)
        profile->event = g_strdup(profile_metric(recording, metric)->name);
    for (size_t i = 0; i < recording->samples->len; i++) {
        const Sample *sample = profile_sample(recording, i);
        if (sample->metric == metric)
            code_profile_add(profile->samples, leaf_address(recording, addresses, sample), 0,
                             sample->count);
    }
    return profile;
}

CodeProfile *code_profile_from_profile(const Profile *recording, ElfFile *file)
{
    return extract(recording, file, NULL);
}

CodeProfile *code_profile_from_module(const Profile *recording, ModuleId module, ElfFile *file)
{
    const Module *recorded = profile_module(recording, module);
    return extract(recording, file, recorded->build_id ? NULL : recorded->path);
}
