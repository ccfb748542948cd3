#include "store/history/summary.h"

#include "store/history/packing.h"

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

/* Numbers the paths from 1 in `numbers`; 0 is for no binary. */
static void pack_binaries(GString *out, const Profile *profile, IdTable *numbers)
{
    g_autoptr(GString) binaries = g_string_new(NULL);
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        const Module *module = profile_module(profile, id);
        uint32_t next = numbers->count + 1;
        if (id_table_intern(numbers, (uintptr_t)module->path, 0, next) == next) {
            pack_string(binaries, module->path);
            varint_append(binaries, module->kind);
        }
    }
    varint_append(out, numbers->count);
    g_string_append_len(out, binaries->str, (gssize)binaries->len);
}

static void pack_rows(GString *out, const Profile *profile, GroupBy by, const IdTable *numbers)
{
    g_autoptr(Grouping) grouping = grouping_new(profile, &(GroupingOptions){.by = by});
    g_autoptr(GArray) totals = totals_of_groups(grouping);
    g_autoptr(GString) rows = g_string_new(NULL);
    for (size_t i = 0; i < totals->len; i++) {
        const Total *total = &g_array_index(totals, Total, i);
        const Group *group = grouping_group(grouping, total->group);
        varint_append(rows,
                      group->binary ? id_table_find(numbers, (uintptr_t)group->binary, 0) : 0);
        pack_string(rows, by == GROUP_BY_FUNCTION ? group->name : NULL);
        varint_append(rows, total->metric);
        varint_append(rows, total->self.count);
        varint_append(rows, total->self.value);
        varint_append(rows, total->total.count);
        varint_append(rows, total->total.value);
    }
    varint_append(out, rows->len);
    g_string_append_len(out, rows->str, (gssize)rows->len);
}

GBytes *summary_pack(const Profile *profile)
{
    GString *out = pack_begin();
    g_auto(IdTable) numbers = {0};
    pack_metrics(out, profile);
    pack_binaries(out, profile, &numbers);
    pack_rows(out, profile, GROUP_BY_BINARY, &numbers);
    pack_rows(out, profile, GROUP_BY_FUNCTION, &numbers);
    return pack_end(out);
}

Summary *summary_new(GroupBy by)
{
    Summary *summary = g_new0(Summary, 1);
    summary->profile = profile_new();
    summary->rows = g_array_new(FALSE, FALSE, sizeof(SummaryRow));
    summary->by = by;
    summary->decompressor = ZSTD_createDCtx();
    return summary;
}

void summary_free(Summary *summary)
{
    profile_free(summary->profile);
    g_array_unref(summary->rows);
    id_table_clear(&summary->row_index);
    ZSTD_freeDCtx(summary->decompressor);
    g_free(summary);
}

/* Of MetricId, by the packed number. */
static GArray *read_metrics(Summary *summary, Cursor *fields)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(MetricId));
    for (uint64_t left = cursor_varint(fields); left > 0 && !fields->failed; left--) {
        Metric metric = {.name = cursor_string(fields)};
        metric.unit = cursor_string(fields);
        metric.without_count = cursor_varint(fields) != 0;
        MetricId id = fields->failed ? ID_NONE : profile_add_metric(summary->profile, &metric);
        g_array_append_val(ids, id);
    }
    return ids;
}

/* Of ModuleId, by the packed number. */
static GArray *read_binaries(Summary *summary, Cursor *fields)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(ModuleId));
    g_array_append_vals(ids, &(ModuleId){ID_NONE}, 1);
    for (uint64_t left = cursor_varint(fields); left > 0 && !fields->failed; left--) {
        Module module = {.path = cursor_string(fields)};
        uint64_t kind = cursor_varint(fields);
        module.kind = kind <= MODULE_NAMED ? (ModuleKind)kind : MODULE_UNKNOWN;
        ModuleId id = profile_add_module(summary->profile, &module);
        g_array_append_val(ids, id);
    }
    return ids;
}

static uint64_t hash_name(const char *name, size_t length)
{
    uint64_t hash = length;
    uint64_t word;
    for (; length >= sizeof word; name += sizeof word, length -= sizeof word) {
        memcpy(&word, name, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 0; length > 0; length--)
        word = word << CHAR_BIT | (guchar)*name++;
    return hash_mix(hash, word);
}

static LocationId add_location(Profile *profile, ModuleId module, const char *name)
{
    if (module == ID_NONE)
        return ID_NONE;
    LocationId id = profile_add_location(profile, module, profile->locations->len);
    profile_set_frames(profile, id, &(Frame){.function = name}, 1);
    return id;
}

/*
 * The hot loop of a long report, so it is one look-up. Two names of one binary with the same 64-bit
 * hash would share a row: with a million functions, once in 30 million reports.
 */
static SummaryRow *find_row(Summary *summary, ModuleId module, MetricId metric, const char *name,
                            size_t length)
{
    GArray *rows = summary->rows;
    uint64_t key = hash_mix(hash_name(name, length), metric);
    uint32_t index = id_table_intern(&summary->row_index, key, module, rows->len);
    if (index == rows->len) {
        SummaryRow row = {add_location(summary->profile, module, name), metric};
        g_array_append_val(rows, row);
    }
    return &g_array_index(rows, SummaryRow, index);
}

static void add_amount(Amount *sum, Amount more)
{
    sum->count = saturating_add(sum->count, more.count);
    sum->value = saturating_add(sum->value, more.value);
}

static Amount read_amount(Cursor *fields)
{
    uint64_t count = cursor_varint(fields);
    return (Amount){.count = count, .value = cursor_varint(fields)};
}

static bool read_row(Summary *summary, Cursor *fields, const GArray *metrics, const GArray *modules)
{
    uint64_t binary = cursor_varint(fields);
    size_t length;
    const char *name = cursor_until(fields, '\0', &length);
    uint64_t metric = cursor_varint(fields);
    if (!name || fields->failed || binary >= modules->len || metric >= metrics->len)
        return false;
    SummaryRow *row = find_row(summary, g_array_index(modules, ModuleId, binary),
                               g_array_index(metrics, MetricId, metric), name, length);
    add_amount(&row->self, read_amount(fields));
    add_amount(&row->total, read_amount(fields));
    return !fields->failed;
}

bool summary_add(Summary *summary, const void *packed, size_t size, GError **error)
{
    Cursor fields;
    g_autofree void *memory = unpack(summary->decompressor, packed, size, &fields, error);
    if (!memory)
        return false;
    g_autoptr(GArray) metrics = read_metrics(summary, &fields);
    g_autoptr(GArray) modules = read_binaries(summary, &fields);
    Cursor rows = cursor_slice(&fields, cursor_varint(&fields));
    if (summary->by == GROUP_BY_FUNCTION)
        rows = cursor_slice(&fields, cursor_varint(&fields));
    while (cursor_left(&rows) > 0) {
        if (!read_row(summary, &rows, metrics, modules))
            return fail_damaged(error);
    }
    return !fields.failed || fail_damaged(error);
}

void summary_finish(Summary *summary)
{
    for (size_t i = 0; i < summary->rows->len; i++) {
        const SummaryRow *row = &g_array_index(summary->rows, SummaryRow, i);
        size_t depth = row->location == ID_NONE ? 0 : 1;
        Sample sample = {
            .stack = profile_add_stack(summary->profile, &row->location, depth),
            .metric = row->metric,
            .count = row->self.count,
            .value = row->self.value,
        };
        profile_add_sample(summary->profile, &sample);
    }
}

GArray *summary_totals(const Summary *summary, const Grouping *grouping)
{
    GArray *totals = g_array_new(FALSE, FALSE, sizeof(Total));
    /* A path that has been modules of two kinds has two rows and one group. */
    g_auto(IdTable) index = {0};
    for (size_t i = 0; i < summary->rows->len; i++) {
        const SummaryRow *row = &g_array_index(summary->rows, SummaryRow, i);
        size_t count;
        GroupId group = row->location == ID_NONE
                            ? grouping->of_empty_stack
                            : *grouping_members(grouping, row->location, &count);
        uint32_t at = id_table_intern(&index, group, row->metric, totals->len);
        if (at == totals->len)
            g_array_append_vals(totals, &(Total){.group = group, .metric = row->metric}, 1);
        add_amount(&g_array_index(totals, Total, at).self, row->self);
        add_amount(&g_array_index(totals, Total, at).total, row->total);
    }
    return totals;
}
