/* Mappings, functions, locations and stored code. */
#include "formats/pprof/decoder.h"
#include "symbols/symbolizer.h"

#define KERNEL_NAME "[kernel.kallsyms]"

/* Files `value` under the id that the file gives it. */
static void index_id(Decoder *decoder, IdTable *index, uint64_t id, uint32_t value)
{
    size_t known = index->count;
    id_table_intern(index, id, 0, value);
    if (id == 0 || index->count == known)
        decoder->problem = "an id is zero or is used twice";
}

static ModuleKind infer_kind(const char *path)
{
    if (!path)
        return MODULE_UNKNOWN;
    if (g_str_has_prefix(path, KERNEL_NAME))
        return MODULE_KERNEL;
    if (g_str_equal(path, "[vdso]"))
        return MODULE_VDSO;
    return path[0] == '[' || g_str_has_prefix(path, "//anon") ? MODULE_ANONYMOUS : MODULE_ELF;
}

void decode_mapping(Decoder *decoder, const void *message)
{
    const Pprof__Mapping *mapping = message;
    if (mapping->kind > MODULE_NAMED) {
        decoder->problem = "a mapping is of an unknown kind";
        return;
    }
    Module module = {
        .kind = mapping->kind,
        .path = decoder_string(decoder, mapping->filename),
        .build_id = decoder_string(decoder, mapping->build_id),
        .root = decoder_string(decoder, mapping->root),
        .anchor = decoder_string(decoder, mapping->anchor),
        .anchor_address = mapping->anchor_address,
    };
    if (!decoder->version)
        module.kind = infer_kind(module.path);
    MappedModule mapped = {profile_add_module(decoder->profile, &module)};
    if (module.kind == MODULE_ELF || module.kind == MODULE_VDSO)
        mapped.bias = mapping->file_offset - mapping->memory_start;
    index_id(decoder, &decoder->mapping_index, mapping->id, decoder->mappings->len);
    g_array_append_val(decoder->mappings, mapped);
}

void decode_function(Decoder *decoder, const void *message)
{
    const Pprof__Function *function = message;
    Frame frame = {
        .function =
            decoder_string(decoder, function->name ? function->name : function->system_name),
        .file = decoder_string(decoder, function->filename),
    };
    if (!decoder->version && frame.function) {
        g_autofree char *readable = demangle(frame.function);
        frame.function = profile_intern(decoder->profile, readable);
    }
    index_id(decoder, &decoder->function_index, function->id, decoder->functions->len);
    g_array_append_val(decoder->functions, frame);
}

static const MappedModule *find_mapping(const Decoder *decoder, uint64_t id)
{
    uint32_t index = id_table_find(&decoder->mapping_index, id, 0);
    return index == ID_NONE ? NULL : &g_array_index(decoder->mappings, MappedModule, index);
}

static void decode_frames(Decoder *decoder, const Pprof__Location *location)
{
    g_array_set_size(decoder->frames, 0);
    for (size_t i = 0; i < location->n_line; i++) {
        const Pprof__Line *line = location->line[i];
        uint32_t index = id_table_find(&decoder->function_index, line->function_id, 0);
        if (index == ID_NONE) {
            if (line->function_id != 0 && !decoder->is_cut)
                decoder->problem = "a location refers to a function that is not in the file";
            continue;
        }
        Frame frame = g_array_index(decoder->functions, Frame, index);
        frame.line = CLAMP(line->line, 0, UINT32_MAX);
        if (frame.function)
            g_array_append_val(decoder->frames, frame);
    }
}

static LocationId add_location(Decoder *decoder, const Pprof__Location *location)
{
    Profile *profile = decoder->profile;
    const Frame *frames = (const Frame *)decoder->frames->data;
    size_t count = decoder->frames->len;
    const MappedModule *mapped = find_mapping(decoder, location->mapping_id);
    if (!mapped && count == 0)
        return profile_add_location(profile, profile_add_module(profile, &(Module){0}),
                                    location->address);
    if (mapped && (decoder->version || location->address != 0 || count == 0)) {
        size_t known = profile->locations->len;
        LocationId id =
            profile_add_location(profile, mapped->module, location->address + mapped->bias);
        if (id == known && count > 0)
            profile_set_interned_frames(profile, id, frames, count);
        if (id == known || count == 0 || decoder->version)
            return id;
    }
    /* Some programs give no address, or one address to locations with different names. */
    Module named = {MODULE_NAMED, mapped ? profile_module(profile, mapped->module)->path : NULL};
    return profile_add_named_location(profile, profile_add_module(profile, &named), frames, count);
}

void decode_location(Decoder *decoder, const void *message)
{
    const Pprof__Location *location = message;
    decode_frames(decoder, location);
    index_id(decoder, &decoder->location_index, location->id, add_location(decoder, location));
}

static GArray *decode_text(Decoder *decoder, const Pprof__CodeLines *lines)
{
    GArray *text = g_array_new(FALSE, FALSE, sizeof(CodeLine));
    for (size_t i = 0; i < lines->n_offset; i++) {
        const char *instruction = decoder_string(decoder, lines->text[i]);
        CodeLine line = {lines->offset[i], instruction ? instruction : ""};
        g_array_append_val(text, line);
    }
    return text;
}

static GArray *decode_source(Decoder *decoder, const Pprof__CodeLines *lines)
{
    GArray *source = g_array_new(FALSE, FALSE, sizeof(SourceLine));
    for (size_t i = 0; i < lines->n_offset; i++) {
        SourceLine line = {lines->offset[i], decoder_string(decoder, lines->text[i]),
                           lines->line[i]};
        g_array_append_val(source, line);
    }
    return source;
}

static bool is_ragged(const Pprof__CodeLines *lines, bool is_source)
{
    return lines &&
           (lines->n_text != lines->n_offset || (is_source && lines->n_line != lines->n_offset));
}

void decode_code(Decoder *decoder, const void *message)
{
    const Pprof__Code *code = message;
    const MappedModule *mapped = find_mapping(decoder, code->mapping_id);
    if (!mapped || is_ragged(code->text, false) || is_ragged(code->source, true)) {
        decoder->problem = "a function's code is inconsistent";
        return;
    }
    g_autoptr(GBytes) bytes =
        code->bytes ? g_bytes_new(code->bytes->content.data, code->bytes->content.len) : NULL;
    g_autoptr(GArray) text = code->text ? decode_text(decoder, code->text) : NULL;
    g_autoptr(GArray) source = code->source ? decode_source(decoder, code->source) : NULL;
    FunctionCode added = {
        .module = mapped->module,
        .function = decoder_string(decoder, code->function),
        .offset = code->offset,
        .address = code->address,
        .machine = code->machine,
        .bytes = bytes,
        .text = text,
        .source = source,
    };
    profile_add_code(decoder->profile, &added);
}
