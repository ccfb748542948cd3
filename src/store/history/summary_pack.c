/* The writer of what summary.c adds up. docs/internals.md has the fields. */
#include "store/history/packing.h"
#include "store/history/summary.h"

/* Pairs of a profile's strings, numbered from 1 as they come. */
typedef struct {
    IdTable seconds;
    IdTable pairs;
    GString *packed;
} PairTable;

static void pair_table_clear(PairTable *table)
{
    id_table_clear(&table->seconds);
    id_table_clear(&table->pairs);
    g_string_free(table->packed, TRUE);
}

/* Packs a pair that is new, and then sets `is_new`. */
static uint32_t pair_number(PairTable *table, const char *first, const char *second, bool *is_new)
{
    uint32_t next = table->pairs.count + 1;
    uint32_t other = id_table_intern(&table->seconds, (uintptr_t)second, 0, table->seconds.count);
    uint32_t number = id_table_intern(&table->pairs, (uintptr_t)first, other, next);
    *is_new = number == next;
    if (*is_new) {
        pack_string(table->packed, first);
        pack_string(table->packed, second);
    }
    return number;
}

static void pack_pair_table(GString *out, const PairTable *table)
{
    varint_append(out, table->pairs.count);
    g_string_append_len(out, table->packed->str, (gssize)table->packed->len);
}

/* Samples that every filter either takes or leaves. The numbers are 0 where it is not split. */
typedef struct {
    MetricId metric;
    uint32_t runner; /* a command in a cgroup */
    uint32_t binary; /* of the sampled instruction */
} Part;

typedef struct {
    const Profile *profile;
    PairTable binaries;
    PairTable runners;
    IdTable binary_of_path;
    GArray *parts; /* of Part */
    uint32_t *part_of_sample;
} Packer;

static void packer_clear(Packer *packer)
{
    pair_table_clear(&packer->binaries);
    pair_table_clear(&packer->runners);
    id_table_clear(&packer->binary_of_path);
    g_array_unref(packer->parts);
    g_free(packer->part_of_sample);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Packer, packer_clear)

/* By module. Only a filter needs the build ids. */
static uint32_t *number_binaries(Packer *packer, bool with_builds)
{
    uint32_t *numbers = g_new(uint32_t, packer->profile->modules->len + 1);
    for (ModuleId id = 0; id < packer->profile->modules->len; id++) {
        const Module *module = profile_module(packer->profile, id);
        bool is_new;
        numbers[id] = pair_number(&packer->binaries, module->path,
                                  with_builds ? module->build_id : NULL, &is_new);
        if (is_new)
            varint_append(packer->binaries.packed, module->kind);
        id_table_intern(&packer->binary_of_path, (uintptr_t)module->path, 0, numbers[id]);
    }
    return numbers;
}

/* `binaries` is NULL if only runners are kept apart. */
static Part split_part(Packer *packer, const Sample *sample, const uint32_t *binaries)
{
    const Labels *labels = profile_labels(packer->profile, sample->labels);
    size_t depth;
    const LocationId *stack = profile_stack(packer->profile, sample->stack, &depth);
    bool is_new;
    return (Part){
        .metric = sample->metric,
        .runner = pair_number(&packer->runners, labels->command, labels->cgroup, &is_new),
        .binary = binaries && depth > 0
                      ? binaries[profile_location(packer->profile, stack[0])->module]
                      : 0,
    };
}

static void find_parts(Packer *packer, SummarySplit split)
{
    bool with_builds = split == SPLIT_BY_RUNNER_AND_BUILD;
    g_autofree uint32_t *binaries = number_binaries(packer, with_builds);
    g_auto(IdTable) index = {0};
    for (size_t i = 0; i < packer->profile->samples->len; i++) {
        const Sample *sample = profile_sample(packer->profile, i);
        Part part = split == SPLIT_BY_NOTHING
                        ? (Part){sample->metric}
                        : split_part(packer, sample, with_builds ? binaries : NULL);
        uint64_t key = (uint64_t)part.runner << 32 | part.binary;
        packer->part_of_sample[i] = id_table_intern(&index, key, part.metric, packer->parts->len);
        if (packer->part_of_sample[i] == packer->parts->len)
            g_array_append_val(packer->parts, part);
    }
}

static void pack_metrics(GString *out, const Profile *profile)
{
    varint_append(out, profile->metrics->len);
    for (MetricId id = 0; id < profile->metrics->len; id++) {
        const Metric *metric = profile_metric(profile, id);
        pack_string(out, metric->name);
        pack_string(out, metric->unit);
        varint_append(out, metric->without_count);
    }
}

/* Packs the groups that have a total, and renumbers the totals' groups to match. */
static void pack_groups(GString *out, const Packer *packer, const Grouping *grouping,
                        GArray *totals)
{
    g_autoptr(GString) groups = g_string_new(NULL);
    g_autofree uint32_t *number_plus_one = g_new0(uint32_t, grouping->groups->len);
    uint32_t count = 0;
    for (size_t i = 0; i < totals->len; i++) {
        GroupId *id = &g_array_index(totals, Total, i).group;
        if (!number_plus_one[*id]) {
            const Group *group = grouping_group(grouping, *id);
            const IdTable *binaries = &packer->binary_of_path;
            varint_append(groups,
                          group->binary ? id_table_find(binaries, (uintptr_t)group->binary, 0) : 0);
            pack_string(groups, grouping->options.by == GROUP_BY_FUNCTION ? group->name : NULL);
            number_plus_one[*id] = ++count;
        }
        *id = number_plus_one[*id] - 1;
    }
    varint_append(out, count);
    g_string_append_len(out, groups->str, (gssize)groups->len);
}

static uint64_t greatest_common_divisor(uint64_t left, uint64_t right)
{
    return left == 0 ? right : greatest_common_divisor(right % left, left);
}

/* Mostly the sampling period. Without it the values are short, and so quick to read. */
static uint64_t common_factor(const Total *totals, size_t count)
{
    uint64_t factor = 0;
    for (size_t i = 0; i < count && factor != 1; i++) {
        factor = greatest_common_divisor(factor, totals[i].self.value);
        factor = greatest_common_divisor(factor, totals[i].total.value);
    }
    return MAX(factor, 1);
}

static void pack_part(GString *out, const Part *part, const Total *totals, size_t count)
{
    uint64_t factor = common_factor(totals, count);
    g_autoptr(GString) rows = g_string_new(NULL);
    uint32_t last_group = 0;
    for (const Total *total = totals; total < totals + count; total++) {
        pack_step(rows, &last_group, total->group);
        varint_append(rows, total->self.count);
        varint_append(rows, total->self.value / factor);
        varint_append(rows, total->total.count);
        varint_append(rows, total->total.value / factor);
    }
    varint_append(out, part->metric);
    varint_append(out, part->runner);
    varint_append(out, part->binary);
    varint_append(out, factor);
    pack_section(out, rows->str, rows->len);
}

/* The totals come part by part, with the part's number for their metric. */
static void pack_parts(GString *out, const GArray *parts, const Total *totals, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && totals[end].metric == totals[first].metric)
            end++;
        pack_part(out, &g_array_index(parts, Part, totals[first].metric), totals + first,
                  end - first);
    }
}

static void pack_totals(GString *out, const Packer *packer, GroupBy by)
{
    g_autoptr(Grouping) grouping = grouping_new(packer->profile, &(GroupingOptions){.by = by});
    g_autoptr(GArray) totals =
        totals_of_classes(grouping, packer->part_of_sample, packer->parts->len);
    g_autoptr(GString) section = g_string_new(NULL);
    pack_groups(section, packer, grouping, totals);
    pack_parts(section, packer->parts, (const Total *)totals->data, totals->len);
    pack_section(out, section->str, section->len);
}

GBytes *summary_pack(const Profile *profile, SummarySplit split)
{
    g_auto(Packer) packer = {
        .profile = profile,
        .binaries.packed = g_string_new(NULL),
        .runners.packed = g_string_new(NULL),
        .parts = g_array_new(FALSE, FALSE, sizeof(Part)),
        .part_of_sample = g_new(uint32_t, profile->samples->len + 1),
    };
    find_parts(&packer, split);
    GString *out = pack_begin();
    pack_metrics(out, profile);
    pack_pair_table(out, &packer.binaries);
    pack_pair_table(out, &packer.runners);
    pack_totals(out, &packer, GROUP_BY_BINARY);
    pack_totals(out, &packer, GROUP_BY_FUNCTION);
    return pack_end(out);
}
