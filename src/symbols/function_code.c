/* The code of functions that a profile carries with it. */
#include "base/order.h"
#include "symbols/range_index.h"
#include "symbols/symbolizer_private.h"

/* A larger symbol is a whole blob of code under one name, and no use in a listing. */
enum { MAX_FUNCTION_BYTES = 16 << 20 };

static const FunctionCode *code_at(const Profile *profile, uint32_t index)
{
    return index == ID_NONE ? NULL : &g_array_index(profile->code, FunctionCode, index);
}

static uint64_t end_of(const FunctionCode *code)
{
    if (code->bytes)
        return saturating_add(code->offset, g_bytes_get_size(code->bytes));
    if (code->text && code->text->len > 0)
        return saturating_add(g_array_index(code->text, CodeLine, code->text->len - 1).offset, 1);
    return code->offset;
}

const SourceLine *function_code_line_at(const FunctionCode *code, uint64_t offset)
{
    size_t before = COUNT_LEADING(i, code->source ? code->source->len : 0,
                                  g_array_index(code->source, SourceLine, i).offset <= offset);
    return before > 0 ? &g_array_index(code->source, SourceLine, before - 1) : NULL;
}

static const FunctionCode *capture(Profile *profile, Binary *binary, LocationId id)
{
    const Location *location = profile_location(profile, id);
    uint64_t address;
    if (!binary_address(binary, profile_module(profile, location->module), location->offset,
                        &address))
        return NULL;
    const NamedFunction *function = binary_function_at(binary, address);
    if (!function || function->size > MAX_FUNCTION_BYTES)
        return NULL;
    uint64_t offset = location->offset - (address - function->address);
    uint32_t index = id_table_find(&profile->code_index, offset, location->module);
    if (index != ID_NONE)
        return code_at(profile, index);

    ElfFile *file = binary_file(binary);
    g_autoptr(GBytes) bytes = elf_file_bytes(file, function->address, function->size);
    if (!bytes)
        return NULL;
    DebugInfo *info = binary_debug_info(binary);
    g_autoptr(GArray) source =
        info ? debug_info_lines(info, function->address, function->size, offset) : NULL;
    FunctionCode code = {location->module,       function->name, offset,          function->address,
                         elf_file_machine(file), bytes,          .source = source};
    profile_add_code(profile, &code);
    return code_at(profile, profile->code->len - 1);
}

/* Functions may overlap in a format that keeps no modules, so the name decides. */
static const FunctionCode *find_stored(const Profile *profile, LocationId id)
{
    const Location *location = profile_location(profile, id);
    size_t frame_count;
    const Frame *frames = profile_frames(profile, id, &frame_count);
    const FunctionCode *found = NULL;
    for (uint32_t i = 0; i < profile->code->len; i++) {
        const FunctionCode *code = code_at(profile, i);
        if (code->module != location->module || location->offset < code->offset ||
            location->offset >= end_of(code))
            continue;
        if (frame_count == 0 || frames[frame_count - 1].function == code->function)
            return code;
        found = code;
    }
    return found;
}

const FunctionCode *symbolizer_function_code(Symbolizer *symbolizer, Profile *profile,
                                             LocationId location)
{
    const FunctionCode *stored = find_stored(profile, location);
    if (stored)
        return stored;
    g_autoptr(Binary) binary =
        symbolizer_binary_of(symbolizer, profile, profile_location(profile, location)->module);
    return binary ? capture(profile, binary, location) : NULL;
}

static bool *find_leaves(const Profile *profile)
{
    bool *is_leaf = g_new0(bool, profile->locations->len + 1);
    for (size_t i = 0; i < profile->samples->len; i++) {
        size_t depth;
        const LocationId *stack = profile_stack(profile, profile_sample(profile, i)->stack, &depth);
        if (depth > 0)
            is_leaf[stack[0]] = true;
    }
    return is_leaf;
}

void symbolizer_capture_code(Symbolizer *symbolizer, Profile *profile)
{
    binary_cache_refresh(symbolizer->binaries);
    g_autofree bool *is_leaf = find_leaves(profile);
    g_auto(LocationsByModule) groups = locations_by_module(profile, is_leaf);
    for (ModuleId module = 0; module < profile->modules->len; module++) {
        uint32_t start = groups.starts[module], end = groups.starts[module + 1];
        if (start == end || profile_module(profile, module)->kind == MODULE_KERNEL)
            continue;
        g_autoptr(Binary) binary = symbolizer_binary_of(symbolizer, profile, module);
        for (uint32_t i = start; binary && i < end; i++)
            capture(profile, binary, groups.locations[i]);
    }
}

void add_lines_from_stored_code(Profile *profile)
{
    if (profile->code->len == 0)
        return;
    g_autofree RangeIndex *by_module = g_new0(RangeIndex, profile->modules->len);
    for (uint32_t i = 0; i < profile->code->len; i++) {
        const FunctionCode *code = code_at(profile, i);
        if (code->source)
            range_index_add(&by_module[code->module], code->offset, end_of(code), i);
    }
    for (ModuleId module = 0; module < profile->modules->len; module++)
        range_index_finish(&by_module[module]);
    for (LocationId id = 0; id < profile->locations->len; id++) {
        const Location *location = profile_location(profile, id);
        const FunctionCode *code =
            code_at(profile, range_index_find(&by_module[location->module], location->offset));
        const SourceLine *line = code ? function_code_line_at(code, location->offset) : NULL;
        if (!line || !location_lacks_line(profile, id))
            continue;
        size_t count;
        Frame frame = {profile_frames(profile, id, &count)->function, line->file, line->line};
        profile_set_interned_frames(profile, id, &frame, 1);
    }
    for (ModuleId module = 0; module < profile->modules->len; module++)
        range_index_clear(&by_module[module]);
}
