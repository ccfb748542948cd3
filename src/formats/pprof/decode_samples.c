/* Sample types and samples. */
#include "formats/pprof/decoder.h"

static ValueColumn *column_at(const Decoder *decoder, size_t index)
{
    return &g_array_index(decoder->columns, ValueColumn, index);
}

void decode_sample_type(Decoder *decoder, const void *message)
{
    const Pprof__ValueType *type = message;
    const char *name = decoder_string(decoder, type->type);
    ValueColumn column = {
        .metric = {name ? name : "unnamed", decoder_string(decoder, type->unit),
                   !decoder->version || type->without_count},
        .role = decoder->version ? type->role : PPROF__ROLE__VALUE,
        .partner = ID_NONE,
    };
    g_array_append_val(decoder->columns, column);
}

static bool is_named(const ValueColumn *column, const char *stem, const char *suffix)
{
    const char *name = column->metric.name;
    return g_str_has_prefix(name, stem) && g_str_equal(name + strlen(stem), suffix);
}

/* Go names a count "samples", perf_to_profile "X_sample" beside "X_event", and we "X_samples". */
static bool pair_by_name(Decoder *decoder, const ValueColumn *count, ValueColumn *value)
{
    if (is_named(count, value->metric.name, COUNT_SUFFIX))
        return true;
    if (decoder->columns->len == 2 &&
        (is_named(count, "sample", "s") || is_named(count, "sample", "")))
        return true;
    if (!g_str_has_suffix(value->metric.name, "_event"))
        return false;
    g_autofree char *stem =
        g_strndup(value->metric.name, strlen(value->metric.name) - strlen("_event"));
    if (!is_named(count, stem, "_sample"))
        return false;
    value->metric.name = profile_intern(decoder->profile, stem);
    return true;
}

/* Other programs' files have no roles; nor do ours, once pprof has rewritten them. */
static void infer_roles(Decoder *decoder)
{
    for (size_t i = 0; i < decoder->columns->len; i++) {
        ValueColumn *column = column_at(decoder, i);
        if (is_named(column, BRANCHES_TYPE, "")) {
            column->role = PPROF__ROLE__BRANCHES;
        } else if (is_named(column, MISPREDICTS_TYPE, "")) {
            column->role = PPROF__ROLE__MISPREDICTS;
        } else if (is_named(column, RANGES_TYPE, "")) {
            column->role = PPROF__ROLE__RANGES;
        } else if (i > 0 && pair_by_name(decoder, column - 1, column)) {
            column[-1].role = PPROF__ROLE__COUNT;
            column->metric.without_count = false;
        } else if (is_named(column, "samples", "")) {
            column->metric.without_count = false;
            column->partner = i;
        }
    }
}

static void add_metric(Decoder *decoder, size_t index)
{
    ValueColumn *column = column_at(decoder, index);
    Metric metric = column->metric;
    /* Two columns of one name must not be summed. */
    g_autofree char *numbered = g_strdup_printf("%s #%zu", metric.name, index + 1);
    if (profile_find_metric(decoder->profile, metric.name) != ID_NONE)
        metric.name = numbered;
    column->id = profile_add_metric(decoder->profile, &metric);
}

/* Views take a profile's first metric by default; pprof takes the one named, or else the last. */
static size_t default_column(Decoder *decoder)
{
    const char *name = decoder_string(decoder, decoder->default_type);
    size_t chosen = ID_NONE;
    for (size_t i = 0; i < decoder->columns->len; i++) {
        if (column_at(decoder, i)->role != PPROF__ROLE__VALUE)
            continue;
        chosen = i;
        if (column_at(decoder, i)->metric.name == name)
            break;
    }
    return chosen;
}

void decoder_add_metrics(Decoder *decoder)
{
    if (!decoder->version)
        infer_roles(decoder);
    for (size_t i = 1; i < decoder->columns->len; i++) {
        ValueColumn *column = column_at(decoder, i);
        if (column[-1].role == PPROF__ROLE__COUNT)
            column->partner = i - 1;
        if (column->role == PPROF__ROLE__MISPREDICTS && column[-1].role == PPROF__ROLE__BRANCHES)
            column[-1].partner = i;
    }
    size_t first = decoder->version ? ID_NONE : default_column(decoder);
    if (first != ID_NONE)
        add_metric(decoder, first);
    for (size_t i = 0; i < decoder->columns->len; i++) {
        if (i != first && column_at(decoder, i)->role == PPROF__ROLE__VALUE)
            add_metric(decoder, i);
    }
}

static LabelsId decode_labels(Decoder *decoder, const Pprof__Sample *sample)
{
    Labels labels = {0};
    for (size_t i = 0; i < sample->n_label; i++) {
        const Pprof__Label *label = sample->label[i];
        const char *key = decoder_string(decoder, label->key);
        const char *text = decoder_string(decoder, label->str);
        if (!key)
            continue;
        if (g_str_equal(key, "pid"))
            labels.pid = label->num;
        else if (g_str_equal(key, "tid"))
            labels.tid = label->num;
        else if (g_str_equal(key, "comm") || g_str_equal(key, "thread_comm"))
            labels.command = text;
        else if (g_str_equal(key, "cgroup"))
            labels.cgroup = text;
    }
    return sample->n_label ? profile_add_labels(decoder->profile, &labels) : 0;
}

static bool decode_stack(Decoder *decoder, const Pprof__Sample *sample)
{
    g_array_set_size(decoder->stack, sample->n_location_id);
    for (size_t i = 0; i < sample->n_location_id; i++) {
        LocationId id = id_table_find(&decoder->location_index, sample->location_id[i], 0);
        if (id == ID_NONE) {
            if (!decoder->is_cut)
                decoder->problem = "a sample refers to a location that is not in the file";
            return false;
        }
        g_array_index(decoder->stack, LocationId, i) = id;
    }
    return true;
}

static void add_edge(Decoder *decoder, Pprof__Role role, uint64_t count, uint64_t mispredicts)
{
    if (decoder->stack->len != 2) {
        decoder->problem = "a branch or range does not have two locations";
        return;
    }
    const LocationId *ends = (const LocationId *)decoder->stack->data;
    Profile *profile = decoder->profile;
    bool is_branch = role == PPROF__ROLE__BRANCHES;
    Edge edge = {ends[1], ends[0], count, is_branch ? mispredicts : 0};
    edge_set_add(is_branch ? &profile->branches : &profile->ranges, &edge);
}

void decode_sample(Decoder *decoder, const void *message)
{
    const Pprof__Sample *row = message;
    if (row->n_value != decoder->columns->len) {
        if (!decoder->is_cut)
            decoder->problem = "a sample does not have one value for each sample type";
        return;
    }
    if (!decode_stack(decoder, row))
        return;
    Sample sample = {.stack = ID_NONE, .labels = decode_labels(decoder, row)};
    size_t next_zero = 0;
    for (size_t i = 0; i < row->n_value; i++) {
        const ValueColumn *column = column_at(decoder, i);
        uint64_t value = row->value[i];
        uint64_t second = column->partner == ID_NONE ? 0 : row->value[column->partner];
        if (next_zero < row->n_zero_column && row->zero_column[next_zero] == i)
            next_zero++;
        else if (value == 0 && second == 0)
            continue;
        if (!decoder->version && (value > INT64_MAX || second > INT64_MAX)) {
            decoder->negative_values++;
        } else if (column->role == PPROF__ROLE__BRANCHES || column->role == PPROF__ROLE__RANGES) {
            add_edge(decoder, column->role, value, second);
        } else if (column->role == PPROF__ROLE__VALUE) {
            if (sample.stack == ID_NONE)
                sample.stack =
                    profile_add_stack(decoder->profile, (const LocationId *)decoder->stack->data,
                                      decoder->stack->len);
            sample.metric = column->id;
            sample.count = second;
            sample.value = value;
            profile_add_sample(decoder->profile, &sample);
        }
    }
}
