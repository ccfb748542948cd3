#include "views/annotation.h"

#include "symbols/listing/listing.h"
#include "views/lookup.h"

/* The sampled places of one body of code, before it is worth listing. */
typedef struct {
    const Group *group;
    uint32_t code;   /* an index into the profile's code, or ID_NONE */
    GArray *samples; /* of const Sample * */
    double heat;     /* its shares of all metrics, summed */
} Body;

static void body_clear(void *body)
{
    g_array_unref(((Body *)body)->samples);
}

static void row_clear(void *row)
{
    g_free(((AnnotatedRow *)row)->values);
}

static GArray *new_rows(void)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(AnnotatedRow));
    g_array_set_clear_func(rows, row_clear);
    return rows;
}

static void annotation_free(void *item)
{
    Annotation *annotation = item;
    g_free(annotation->self);
    g_free(annotation->wholes);
    g_array_unref(annotation->instructions);
    g_array_unref(annotation->lines);
    g_ptr_array_unref(annotation->notes);
    g_string_chunk_free(annotation->strings);
    g_free(annotation);
}

static GroupId real_function(const Grouping *grouping, LocationId location)
{
    size_t count;
    const GroupId *members = grouping_members(grouping, location, &count);
    return members[count - 1];
}

/* Marks the real functions that are, or hold inlined, a chosen one. */
static bool *mark_holders(const Grouping *grouping, const bool *is_chosen, const char *binary)
{
    bool *holds = g_new0(bool, grouping->groups->len);
    for (LocationId id = 0; id < grouping->profile->locations->len; id++) {
        size_t count;
        const GroupId *members = grouping_members(grouping, id, &count);
        for (size_t i = 0; i < count; i++) {
            if (is_chosen[members[i]] &&
                (!binary || g_str_equal(binary, grouping_group(grouping, members[i])->binary)))
                holds[members[count - 1]] = true;
        }
    }
    return holds;
}

/* Fills `body_of`, by location, with an index into the result, or ID_NONE. */
static GArray *find_bodies(Profile *profile, const Grouping *grouping, const bool *holds,
                           Symbolizer *symbolizer, uint32_t *body_of)
{
    GArray *bodies = g_array_new(FALSE, FALSE, sizeof(Body));
    g_array_set_clear_func(bodies, body_clear);
    g_auto(IdTable) index = {0};
    for (LocationId id = 0; id < profile->locations->len; id++) {
        GroupId group = real_function(grouping, id);
        body_of[id] = ID_NONE;
        if (!holds[group])
            continue;
        const FunctionCode *code = symbolizer_function_code(symbolizer, profile, id);
        uint32_t number = code ? code - (const FunctionCode *)profile->code->data : ID_NONE;
        body_of[id] = id_table_intern(&index, group, number, bodies->len);
        if (body_of[id] == bodies->len) {
            Body body = {grouping_group(grouping, group), number,
                         g_array_new(FALSE, FALSE, sizeof(const Sample *))};
            g_array_append_val(bodies, body);
        }
    }
    return bodies;
}

/* LNT knows of a function's events that it has no instruction for. They count with its code. */
static void join_unplaced(const GArray *bodies, uint32_t *body_of, size_t location_count)
{
    g_auto(IdTable) coded = {0};
    for (uint32_t i = 0; i < bodies->len; i++) {
        const Body *body = &g_array_index(bodies, Body, i);
        if (body->code != ID_NONE && body->group->kind == MODULE_NAMED)
            id_table_intern(&coded, (uintptr_t)body->group, 0, i);
    }
    for (LocationId id = 0; id < location_count && coded.count > 0; id++) {
        const Body *body =
            body_of[id] == ID_NONE ? NULL : &g_array_index(bodies, Body, body_of[id]);
        if (body && body->code == ID_NONE)
            body_of[id] = id_table_intern(&coded, (uintptr_t)body->group, 0, body_of[id]);
    }
}

static LocationId leaf_of(const Profile *profile, const Sample *sample)
{
    size_t depth;
    const LocationId *stack = profile_stack(profile, sample->stack, &depth);
    return depth ? stack[0] : ID_NONE;
}

static void share_out_samples(const Profile *profile, const uint32_t *body_of, GArray *bodies)
{
    g_autofree Amount *wholes = totals_of_metrics(profile);
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        LocationId leaf = leaf_of(profile, sample);
        if (leaf == ID_NONE || body_of[leaf] == ID_NONE || sample->value == 0)
            continue;
        Body *body = &g_array_index(bodies, Body, body_of[leaf]);
        g_array_append_val(body->samples, sample);
        body->heat += (double)sample->value / (double)wholes[sample->metric].value;
    }
}

static int hottest_first(const void *left, const void *right)
{
    double left_heat = ((const Body *)left)->heat;
    double right_heat = ((const Body *)right)->heat;
    return (left_heat < right_heat) - (left_heat > right_heat);
}

static void add_value(const Annotation *annotation, AnnotatedRow *row, MetricId metric,
                      uint64_t value)
{
    if (!row->values)
        row->values = g_new0(uint64_t, annotation->profile->metrics->len);
    row->values[metric] = saturating_add(row->values[metric], value);
}

static const char *keep(Annotation *annotation, const char *text)
{
    return text ? g_string_chunk_insert_const(annotation->strings, text) : NULL;
}

static void add_listed_rows(Annotation *annotation, const Listing *listing)
{
    const ListedInstruction *listed = (const ListedInstruction *)listing->instructions->data;
    g_array_set_size(annotation->instructions, listing->instructions->len);
    AnnotatedRow *rows = (AnnotatedRow *)annotation->instructions->data;
    for (size_t i = 0; i < listing->instructions->len; i++) {
        bool is_same_file = i > 0 && listed[i].file == listed[i - 1].file;
        const char *text = listed[i].text;
        rows[i] = (AnnotatedRow){
            .address = listed[i].address,
            .target = listed[i].target,
            .text = text ? g_string_chunk_insert(annotation->strings, text) : NULL,
            .file = is_same_file ? rows[i - 1].file : keep(annotation, listed[i].file),
            .line = listed[i].line,
        };
    }
}

static Listing *list_code(Annotation *annotation, const Body *body, const AnnotateOptions *options)
{
    if (body->code == ID_NONE) {
        if (body->group->kind != MODULE_NAMED)
            g_ptr_array_add(annotation->notes,
                            g_strdup_printf("the code of %s is not at hand; --symfs names a "
                                            "directory with the recorded binaries",
                                            annotation->binary));
        return NULL;
    }
    const FunctionCode *code = &g_array_index(annotation->profile->code, FunctionCode, body->code);
    ListingOptions how = {
        .objdump = options->objdump,
        .symbolizer = options->symbolizer,
        .module = profile_module(annotation->profile, code->module),
    };
    g_autoptr(GError) error = NULL;
    Listing *listing = listing_new(code, &how, &error);
    if (!listing)
        g_ptr_array_add(annotation->notes, g_strdup(error->message));
    else
        add_listed_rows(annotation, listing);
    return listing;
}

static int by_address(const void *left, const void *right)
{
    uint64_t left_address = ((const AnnotatedRow *)left)->address;
    uint64_t right_address = ((const AnnotatedRow *)right)->address;
    return (left_address > right_address) - (left_address < right_address);
}

static bool is_by_address(const GArray *rows)
{
    const AnnotatedRow *all = (const AnnotatedRow *)rows->data;
    for (size_t i = 1; i < rows->len; i++) {
        if (all[i - 1].address > all[i].address)
            return false;
    }
    return true;
}

/* A sample that lies in no listed instruction gets a row without text, so that none is lost. */
static void add_instructions(Annotation *annotation, const Body *body,
                             const AnnotateOptions *options)
{
    const Profile *profile = annotation->profile;
    g_autoptr(Listing) listing = list_code(annotation, body, options);
    GArray *rows = annotation->instructions;
    g_auto(IdTable) unlisted = {0};
    for (size_t i = 0; i < body->samples->len; i++) {
        const Sample *sample = g_array_index(body->samples, const Sample *, i);
        LocationId leaf = leaf_of(profile, sample);
        uint64_t offset = profile_location(profile, leaf)->offset;
        uint32_t index = listing ? listing_find(listing, offset) : ID_NONE;
        annotation->self[sample->metric] =
            saturating_add(annotation->self[sample->metric], sample->value);
        if (index == ID_NONE && listing && body->group->kind == MODULE_NAMED)
            continue;
        if (index == ID_NONE)
            index = id_table_intern(&unlisted, offset, 0, rows->len);
        if (index == rows->len)
            g_array_append_vals(rows, &(AnnotatedRow){.address = offset}, 1);
        AnnotatedRow *row = &g_array_index(rows, AnnotatedRow, index);
        size_t count;
        const Frame *frames = profile_frames(profile, leaf, &count);
        if (!row->file && count > 0) {
            row->file = keep(annotation, frames[0].file);
            row->line = frames[0].line;
        }
        add_value(annotation, row, sample->metric, sample->value);
    }
    if (!is_by_address(rows))
        g_array_sort(rows, by_address);
}

static int by_file_and_line(const void *left_row, const void *right_row)
{
    const AnnotatedRow *left = left_row;
    const AnnotatedRow *right = right_row;
    if (left->file != right->file)
        return strcmp(left->file, right->file);
    return (left->line > right->line) - (left->line < right->line);
}

/* The lines that have code, in order. Their values are the caller's to hand on. */
static GArray *sum_by_line(const Annotation *annotation)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(AnnotatedRow));
    g_auto(IdTable) index = {0};
    for (size_t i = 0; i < annotation->instructions->len; i++) {
        const AnnotatedRow *row = &g_array_index(annotation->instructions, AnnotatedRow, i);
        if (!row->file || !row->line)
            continue;
        uint32_t at = id_table_intern(&index, (uintptr_t)row->file, row->line, lines->len);
        if (at == lines->len)
            g_array_append_vals(lines, &(AnnotatedRow){.file = row->file, .line = row->line}, 1);
        for (MetricId id = 0; row->values && id < annotation->profile->metrics->len; id++)
            add_value(annotation, &g_array_index(lines, AnnotatedRow, at), id, row->values[id]);
    }
    g_array_sort(lines, by_file_and_line);
    return lines;
}

/* Adds the `count` lines with code of one file, and the text around and between them. */
static void add_file(Annotation *annotation, const AnnotatedRow *coded, size_t count,
                     const SourceOptions *sources)
{
    enum { CONTEXT = 3, WIDEST_FILLED_GAP = 20, MOST_NOTES = 3 };
    const char *file = coded->file;
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) text = sources ? source_read_lines(sources, file, &error) : NULL;
    if (error && annotation->notes->len < MOST_NOTES)
        g_ptr_array_add(annotation->notes, g_strdup(error->message));
    uint64_t length = text ? g_strv_length(text) : 0;
    uint64_t next = 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t line = coded[i].line;
        uint64_t gap = i + 1 < count ? coded[i + 1].line - line - 1 : UINT64_MAX;
        uint64_t last = MIN(line + (gap <= WIDEST_FILLED_GAP ? gap : CONTEXT), length);
        uint64_t first = line > length ? line : MAX(next, line - MIN(line, CONTEXT));
        for (next = first; next <= MAX(line, last); next++) {
            AnnotatedRow row = next == line ? coded[i] : (AnnotatedRow){.file = file, .line = next};
            if (text && next <= length)
                row.text = g_string_chunk_insert(annotation->strings, text[next - 1]);
            g_array_append_val(annotation->lines, row);
        }
    }
}

static void add_lines(Annotation *annotation, const SourceOptions *sources)
{
    g_autoptr(GArray) coded = sum_by_line(annotation);
    const AnnotatedRow *rows = (const AnnotatedRow *)coded->data;
    for (size_t first = 0, end = 0; first < coded->len; first = end) {
        while (end < coded->len && rows[end].file == rows[first].file)
            end++;
        add_file(annotation, rows + first, end - first, sources);
    }
}

static Annotation *annotate_body(const Profile *profile, const Body *body,
                                 const AnnotateOptions *options)
{
    Annotation *annotation = g_new(Annotation, 1);
    *annotation = (Annotation){
        .profile = profile,
        .binary = body->group->binary,
        .self = g_new0(uint64_t, profile->metrics->len),
        .wholes = totals_of_metrics(profile),
        .instructions = new_rows(),
        .lines = new_rows(),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .strings = g_string_chunk_new(1 << 14),
    };
    annotation->function = keep(annotation, body->group->name);
    add_instructions(annotation, body, options);
    add_lines(annotation, options->sources);
    /* Such a module's offsets only tell its locations apart. */
    if (body->group->kind == MODULE_NAMED && body->code == ID_NONE) {
        g_array_set_size(annotation->instructions, 0);
        if (annotation->lines->len == 0)
            g_ptr_array_add(annotation->notes,
                            g_strdup("the profile has no addresses or lines for this function"));
    }
    return annotation;
}

GPtrArray *annotate(Profile *profile, const AnnotateOptions *options, GError **error)
{
    g_autoptr(Grouping) own = NULL;
    const Grouping *grouping = options->grouping;
    if (!grouping)
        grouping = own = grouping_new(profile, &(GroupingOptions){.inlined = true});
    g_autofree bool *is_chosen = lookup_function(grouping, options->function, error);
    if (!is_chosen)
        return NULL;
    g_autofree bool *holds = mark_holders(grouping, is_chosen, options->binary);
    g_autofree uint32_t *body_of = g_new0(uint32_t, profile->locations->len + 1);
    g_autoptr(GArray) bodies = find_bodies(profile, grouping, holds, options->symbolizer, body_of);
    if (bodies->len == 0) {
        set_error(error, ERROR_NOT_FOUND, "the profile has no code of '%s'", options->function);
        return NULL;
    }
    join_unplaced(bodies, body_of, profile->locations->len);
    share_out_samples(profile, body_of, bodies);
    g_array_sort(bodies, hottest_first);

    GPtrArray *annotations = g_ptr_array_new_with_free_func(annotation_free);
    for (size_t i = 0; i < bodies->len && (i < options->limit || !options->limit); i++) {
        const Body *body = &g_array_index(bodies, Body, i);
        if (i == 0 || body->samples->len > 0)
            g_ptr_array_add(annotations, annotate_body(profile, body, options));
    }
    return annotations;
}

const AnnotatedRow *annotation_find_line(const Annotation *annotation, const char *file,
                                         uint32_t line)
{
    if (!file || annotation->lines->len == 0)
        return NULL;
    return bsearch(&(AnnotatedRow){.file = file, .line = line}, annotation->lines->data,
                   annotation->lines->len, sizeof(AnnotatedRow), by_file_and_line);
}
