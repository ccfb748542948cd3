#include "views/annotation.h"

#include "base/order.h"
#include "symbols/listing/listing.h"
#include "views/function_bodies.h"

/* The rows that one location counts for; ID_NONE where there is none. */
typedef struct {
    uint32_t instruction;
    uint32_t line;       /* that the instruction was made from */
    uint32_t own_line;   /* the function's line that this is inlined into, or else the same */
    const char *inlined; /* the function that is inlined at that line; or NULL */
} Place;

/* The making of one annotation. */
typedef struct {
    Annotation *annotation;
    const FunctionMatch *match;
    const FunctionBody *body;
    const AnnotateOptions *options;
    Listing *listing;   /* or NULL */
    Profile *detail;    /* see name_in_detail(); or NULL */
    GArray *places;     /* of Place, beside the body's locations */
    IdTable place_of;   /* a location to its index there */
    GArray *coded;      /* of AnnotatedRow: the lines that have code */
    IdTable coded_rows; /* a file and line to its index there */
} Annotator;

static void row_clear(void *item)
{
    AnnotatedRow *row = item;
    g_free(row->values);
    g_free(row->totals);
    g_clear_pointer(&row->callees, g_ptr_array_unref);
}

static GArray *new_rows(void)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(AnnotatedRow));
    g_array_set_clear_func(rows, row_clear);
    return rows;
}

static AnnotatedRow *row_at(GArray *rows, uint32_t index)
{
    return index == ID_NONE ? NULL : &g_array_index(rows, AnnotatedRow, index);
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

static const char *keep(Annotation *annotation, const char *text)
{
    return text ? g_string_chunk_insert_const(annotation->strings, text) : NULL;
}

/* `file` is one of the annotation's strings. */
static uint32_t add_coded_line(Annotator *annotator, const char *file, uint32_t line)
{
    if (!file || !line)
        return ID_NONE;
    GArray *rows = annotator->coded;
    uint32_t index = id_table_intern(&annotator->coded_rows, (uintptr_t)file, line, rows->len);
    if (index == rows->len)
        g_array_append_vals(rows, &(AnnotatedRow){.file = file, .line = line}, 1);
    return index;
}

static void add_listed_rows(Annotator *annotator)
{
    Annotation *annotation = annotator->annotation;
    const GArray *instructions = annotator->listing->instructions;
    const ListedInstruction *listed = (const ListedInstruction *)instructions->data;
    g_array_set_size(annotation->instructions, instructions->len);
    AnnotatedRow *rows = (AnnotatedRow *)annotation->instructions->data;
    for (size_t i = 0; i < instructions->len; i++) {
        bool is_same_file = i > 0 && listed[i].file == listed[i - 1].file;
        const char *text = listed[i].text;
        rows[i] = (AnnotatedRow){
            .address = listed[i].address,
            .target = listed[i].target,
            .text = text ? g_string_chunk_insert(annotation->strings, text) : NULL,
            .file = is_same_file ? rows[i - 1].file : keep(annotation, listed[i].file),
            .line = listed[i].line,
        };
        if (!annotation->inlined)
            add_coded_line(annotator, rows[i].file, rows[i].line);
    }
}

/*
 * A profile with only the body's locations, in their order, and with their inlined frames. Naming
 * all of a large profile in that detail would take far longer.
 */
static Profile *name_in_detail(const Annotator *annotator)
{
    const Profile *profile = annotator->annotation->profile;
    Profile *detail = profile_new();
    detail->start_ns = profile->start_ns;
    detail->duration_ns = profile->duration_ns;
    for (GTreeNode *node = g_tree_node_first(profile->facts); node; node = g_tree_node_next(node))
        profile_set_fact(detail, g_tree_node_key(node), g_tree_node_value(node));
    const GArray *locations = annotator->body->locations;
    for (size_t i = 0; i < locations->len; i++) {
        const Location *location =
            profile_location(profile, g_array_index(locations, LocationId, i));
        ModuleId module = profile_add_module(detail, profile_module(profile, location->module));
        profile_add_location(detail, module, location->offset);
    }
    symbolizer_name_profile(annotator->options->symbolizer, detail, NAME_LINES);
    return detail;
}

static void list_code(Annotator *annotator)
{
    Annotation *annotation = annotator->annotation;
    const FunctionBody *body = annotator->body;
    if (body->code == ID_NONE) {
        if (body->holder->kind != MODULE_NAMED)
            g_ptr_array_add(annotation->notes,
                            g_strdup_printf("the code of %s is not at hand; --symfs names a "
                                            "directory with the recorded binaries",
                                            annotation->binary));
        return;
    }
    const FunctionCode *code = &g_array_index(annotation->profile->code, FunctionCode, body->code);
    ListingOptions how = {
        .objdump = annotator->options->objdump,
        .symbolizer = annotator->options->symbolizer,
        .module = profile_module(annotation->profile, code->module),
    };
    g_autoptr(GError) error = NULL;
    annotator->listing = listing_new(code, &how, &error);
    if (annotator->listing)
        add_listed_rows(annotator);
    else
        g_ptr_array_add(annotation->notes, g_strdup(error->message));
    if (!body->inlined && body->holder->kind == MODULE_ELF && annotator->coded->len > 0)
        annotator->detail = name_in_detail(annotator);
}

/* The frames of the body's location `index`, from the innermost to the function's own. */
static const Frame *frames_of(const Annotator *annotator, size_t index, size_t *count)
{
    if (annotator->detail) {
        const Frame *frames = profile_frames(annotator->detail, index, count);
        if (*count > 0 && frames[0].line)
            return frames;
    }
    LocationId location = g_array_index(annotator->body->locations, LocationId, index);
    const Frame *frames = profile_frames(annotator->annotation->profile, location, count);
    *count = MIN(*count, function_frame_index(annotator->match, location) + 1);
    return frames;
}

static Place find_place(Annotator *annotator, size_t index)
{
    Annotation *annotation = annotator->annotation;
    LocationId location = g_array_index(annotator->body->locations, LocationId, index);
    uint64_t offset = profile_location(annotation->profile, location)->offset;
    Place place = {annotator->listing ? listing_find(annotator->listing, offset) : ID_NONE,
                   ID_NONE};
    size_t count;
    const Frame *frames = frames_of(annotator, index, &count);
    AnnotatedRow *row = row_at(annotation->instructions, place.instruction);
    if (row && !row->file && count > 0) {
        row->file = keep(annotation, frames[0].file);
        row->line = frames[0].line;
    }
    if (row)
        place.line = add_coded_line(annotator, row->file, row->line);
    else if (count > 0)
        place.line = add_coded_line(annotator, keep(annotation, frames[0].file), frames[0].line);
    place.own_line = place.line;
    if (count > 1) {
        const Frame *own = &frames[count - 1];
        place.own_line = add_coded_line(annotator, keep(annotation, own->file), own->line);
        place.inlined = keep(annotation, frames[count - 2].function);
    }
    bool is_known = count > 0 && frames[count - 1].line;
    if (!annotation->file && is_known && place.own_line != ID_NONE)
        annotation->file = row_at(annotator->coded, place.own_line)->file;
    return place;
}

static void find_places(Annotator *annotator)
{
    const GArray *locations = annotator->body->locations;
    for (size_t i = 0; i < locations->len; i++) {
        Place place = find_place(annotator, i);
        g_array_append_val(annotator->places, place);
        id_table_intern(&annotator->place_of, g_array_index(locations, LocationId, i), 0, i);
    }
}

/* Without the binary, nothing tells which lines are inlined; those of system headers surely are. */
static const char *guess_own_file(const GArray *coded)
{
    for (size_t i = 0; i < coded->len; i++) {
        const char *file = g_array_index(coded, AnnotatedRow, i).file;
        if (!strstr(file, "/usr/include/") && !g_str_has_prefix(file, "/usr/lib/") &&
            !g_str_has_prefix(file, "/rustc/"))
            return file;
    }
    return coded->len > 0 ? g_array_index(coded, AnnotatedRow, 0).file : NULL;
}

static void add_value(const Annotation *annotation, uint64_t **values, const Sample *sample)
{
    if (!*values)
        *values = g_new0(uint64_t, annotation->profile->metrics->len);
    (*values)[sample->metric] = saturating_add((*values)[sample->metric], sample->value);
}

/* A sample that lies in no listed instruction gets a row without text, so that none is lost. */
static void add_unlisted_instruction(Annotator *annotator, Place *place, LocationId location)
{
    Annotation *annotation = annotator->annotation;
    const AnnotatedRow *line = row_at(annotator->coded, place->line);
    AnnotatedRow row = {
        .address = profile_location(annotation->profile, location)->offset,
        .file = line ? line->file : NULL,
        .line = line ? line->line : 0,
    };
    place->instruction = annotation->instructions->len;
    g_array_append_val(annotation->instructions, row);
}

static void add_self(Annotator *annotator, Place *place, LocationId location, const Sample *sample)
{
    Annotation *annotation = annotator->annotation;
    add_value(annotation, &annotation->self, sample);
    /* A named module's offsets only tell its locations apart. */
    if (place->instruction == ID_NONE && annotator->body->holder->kind != MODULE_NAMED)
        add_unlisted_instruction(annotator, place, location);
    AnnotatedRow *rows[] = {row_at(annotation->instructions, place->instruction),
                            row_at(annotator->coded, place->line)};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        if (rows[i])
            add_value(annotation, &rows[i]->values, sample);
    }
}

static void add_callee(AnnotatedRow *row, const char *name)
{
    if (!row || !name)
        return;
    if (!row->callees)
        row->callees = g_ptr_array_new();
    if (!g_ptr_array_find(row->callees, name, NULL))
        g_ptr_array_add(row->callees, (char *)name);
}

/* `number` is the sample's, from 1. `callee` is the real function that is called here, or NULL. */
static void add_total(Annotator *annotator, const Place *place, const Sample *sample, size_t number,
                      const char *callee)
{
    AnnotatedRow *instruction = row_at(annotator->annotation->instructions, place->instruction);
    AnnotatedRow *own_line = row_at(annotator->coded, place->own_line);
    AnnotatedRow *rows[] = {instruction, own_line, row_at(annotator->coded, place->line)};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        if (!rows[i])
            continue;
        if (rows[i]->last_sample != number)
            add_value(annotator->annotation, &rows[i]->totals, sample);
        rows[i]->last_sample = number;
        add_callee(rows[i], callee);
    }
    add_callee(instruction, place->inlined);
    add_callee(own_line, place->inlined);
}

static const char *real_function_at(const Annotator *annotator, LocationId location)
{
    const Grouping *grouping = annotator->match->grouping;
    size_t count;
    const GroupId *members = grouping_members(grouping, location, &count);
    return keep(annotator->annotation, grouping_group(grouping, members[count - 1])->name);
}

static void add_samples(Annotator *annotator)
{
    const GPtrArray *samples = annotator->body->samples;
    for (size_t i = 0; i < samples->len; i++) {
        const Sample *sample = samples->pdata[i];
        size_t depth;
        const LocationId *stack =
            profile_stack(annotator->annotation->profile, sample->stack, &depth);
        for (size_t at = 0; at < depth; at++) {
            uint32_t index = id_table_find(&annotator->place_of, stack[at], 0);
            if (index == ID_NONE)
                continue;
            Place *place = &g_array_index(annotator->places, Place, index);
            if (at == 0)
                add_self(annotator, place, stack[at], sample);
            add_total(annotator, place, sample, i + 1,
                      at > 0 ? real_function_at(annotator, stack[at - 1]) : NULL);
        }
    }
}

DEFINE_ASCENDING(by_address, AnnotatedRow, address)

static void sort_by_address(GArray *rows)
{
    for (size_t i = 1; i < rows->len; i++) {
        if (row_at(rows, i - 1)->address > row_at(rows, i)->address) {
            g_array_sort(rows, by_address);
            return;
        }
    }
}

static int by_file_and_line(const void *left_row, const void *right_row)
{
    const AnnotatedRow *left = left_row;
    const AnnotatedRow *right = right_row;
    if (left->is_in_own_file != right->is_in_own_file)
        return left->is_in_own_file ? -1 : 1;
    if (left->file != right->file)
        return strcmp(left->file, right->file);
    return (left->line > right->line) - (left->line < right->line);
}

/* Takes over the `count` lines with code of one file, and adds the text around and between them. */
static void add_file(Annotation *annotation, const AnnotatedRow *coded, size_t count,
                     const SourceText *text)
{
    enum { CONTEXT = 3, WIDEST_FILLED_GAP = 20, MOST_NOTES = 3 };
    if (text->error && annotation->notes->len < MOST_NOTES)
        g_ptr_array_add(annotation->notes, g_strdup(text->error->message));
    AnnotatedRow plain = {.file = coded->file, .is_in_own_file = coded->is_in_own_file};
    uint64_t next = 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t line = coded[i].line;
        uint64_t gap = i + 1 < count ? coded[i + 1].line - line - 1 : UINT64_MAX;
        uint64_t last = MIN(line + (gap <= WIDEST_FILLED_GAP ? gap : CONTEXT), text->line_count);
        uint64_t first = line > text->line_count ? line : MAX(next, line - MIN(line, CONTEXT));
        for (next = first; next <= MAX(line, last); next++) {
            AnnotatedRow row = next == line ? coded[i] : plain;
            row.line = next;
            if (next <= text->line_count)
                row.text = g_string_chunk_insert(annotation->strings, text->lines[next - 1]);
            g_array_append_val(annotation->lines, row);
        }
    }
}

static void add_lines(Annotator *annotator)
{
    Annotation *annotation = annotator->annotation;
    const AnnotateOptions *options = annotator->options;
    GArray *coded = annotator->coded;
    if (!annotation->file)
        annotation->file = guess_own_file(coded);
    AnnotatedRow *rows = (AnnotatedRow *)coded->data;
    for (size_t i = 0; i < coded->len; i++)
        rows[i].is_in_own_file = rows[i].file == annotation->file;
    g_array_sort(coded, by_file_and_line);
    static const SourceText no_text = {0};
    BuiltCode code = {options->symbolizer, annotation->profile,
                      g_array_index(annotator->body->locations, LocationId, 0)};
    for (size_t first = 0, end = 0; first < coded->len; first = end) {
        const char *file = rows[first].file;
        while (end < coded->len && rows[end].file == file)
            end++;
        add_file(annotation, rows + first, end - first,
                 options->sources
                     ? source_cache_read(options->source_cache, options->sources, file, &code)
                     : &no_text);
    }
}

static Annotation *annotation_new(const FunctionMatch *match, const FunctionBody *body)
{
    const Profile *profile = match->grouping->profile;
    Annotation *annotation = g_new(Annotation, 1);
    *annotation = (Annotation){
        .profile = profile,
        .binary = body->holder->binary,
        .self = g_new0(uint64_t, profile->metrics->len + 1),
        .wholes = g_memdup2(match->wholes, profile->metrics->len * sizeof(Amount)),
        .instructions = new_rows(),
        .lines = new_rows(),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .strings = g_string_chunk_new(1 << 14),
    };
    annotation->function = keep(annotation, body->holder->name);
    annotation->inlined = keep(annotation, body->inlined ? body->inlined->name : NULL);
    return annotation;
}

static void annotator_clear(Annotator *annotator)
{
    g_clear_pointer(&annotator->listing, listing_free);
    g_clear_pointer(&annotator->detail, profile_free);
    g_array_unref(annotator->places);
    g_array_unref(annotator->coded);
    id_table_clear(&annotator->place_of);
    id_table_clear(&annotator->coded_rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Annotator, annotator_clear)

static Annotation *annotate_body(const FunctionMatch *match, const FunctionBody *body,
                                 const AnnotateOptions *options)
{
    Annotation *annotation = annotation_new(match, body);
    g_auto(Annotator) annotator = {
        .annotation = annotation,
        .match = match,
        .body = body,
        .options = options,
        .places = g_array_new(FALSE, FALSE, sizeof(Place)),
        .coded = g_array_new(FALSE, FALSE, sizeof(AnnotatedRow)),
    };
    list_code(&annotator);
    find_places(&annotator);
    add_samples(&annotator);
    sort_by_address(annotation->instructions);
    add_lines(&annotator);
    if (body->holder->kind == MODULE_NAMED && body->code == ID_NONE && annotation->lines->len == 0)
        g_ptr_array_add(annotation->notes,
                        g_strdup("the profile has no addresses or lines for this function"));
    return annotation;
}

/* The options have an index and a cache. */
static GPtrArray *annotate_indexed(Profile *profile, const AnnotateOptions *options,
                                   size_t *left_out, GError **error)
{
    g_autoptr(FunctionMatch) match =
        function_index_find(options->index, options->function, options->binary, error);
    if (!match)
        return NULL;
    g_autoptr(GArray) bodies = function_bodies(profile, match, options->symbolizer);
    if (bodies->len == 0) {
        set_error(error, ERROR_NOT_FOUND, "the profile has no code of '%s'", options->function);
        return NULL;
    }
    GPtrArray *annotations = g_ptr_array_new_with_free_func(annotation_free);
    for (size_t i = 0; i < bodies->len && (i < options->limit || !options->limit); i++)
        g_ptr_array_add(annotations,
                        annotate_body(match, &g_array_index(bodies, FunctionBody, i), options));
    if (left_out)
        *left_out = bodies->len - annotations->len;
    return annotations;
}

GPtrArray *annotate(Profile *profile, const AnnotateOptions *options, size_t *left_out,
                    GError **error)
{
    AnnotateOptions complete = *options;
    g_autoptr(Grouping) grouping = NULL;
    g_autoptr(FunctionIndex) index = NULL;
    g_autoptr(SourceCache) cache = NULL;
    if (!complete.index) {
        grouping = grouping_new(profile, &(GroupingOptions){.inlined = true});
        complete.index = index = function_index_new(grouping);
    }
    if (!complete.source_cache)
        complete.source_cache = cache = source_cache_new();
    return annotate_indexed(profile, &complete, left_out, error);
}

const AnnotatedRow *annotation_find_line(const Annotation *annotation, const char *file,
                                         uint32_t line)
{
    if (!file || annotation->lines->len == 0)
        return NULL;
    AnnotatedRow key = {.file = file, .line = line, .is_in_own_file = file == annotation->file};
    return bsearch(&key, annotation->lines->data, annotation->lines->len, sizeof key,
                   by_file_and_line);
}
