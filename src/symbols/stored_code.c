#include "symbols/stored_code.h"

#include "base/order.h"
#include "symbols/range_index.h"

const FunctionCode *stored_code_at(const Profile *profile, uint32_t index)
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

/* Functions may overlap in a format that keeps no modules, so the name decides. */
const FunctionCode *stored_code_find(const Profile *profile, LocationId id)
{
    const Location *location = profile_location(profile, id);
    size_t frame_count;
    const Frame *frames = profile_frames(profile, id, &frame_count);
    const FunctionCode *found = NULL;
    for (uint32_t i = 0; i < profile->code->len; i++) {
        const FunctionCode *code = stored_code_at(profile, i);
        if (code->module != location->module || location->offset < code->offset ||
            location->offset >= end_of(code))
            continue;
        if (frame_count == 0 || frames[frame_count - 1].function == code->function)
            return code;
        found = code;
    }
    return found;
}

void stored_code_add_lines(Profile *profile)
{
    if (profile->code->len == 0)
        return;
    g_autofree RangeIndex *by_module = g_new0(RangeIndex, profile->modules->len);
    for (uint32_t i = 0; i < profile->code->len; i++) {
        const FunctionCode *code = stored_code_at(profile, i);
        if (code->source)
            range_index_add(&by_module[code->module], code->offset, end_of(code), i);
    }
    for (ModuleId module = 0; module < profile->modules->len; module++)
        range_index_finish(&by_module[module]);
    for (LocationId id = 0; id < profile->locations->len; id++) {
        const Location *location = profile_location(profile, id);
        const FunctionCode *code = stored_code_at(
            profile, range_index_find(&by_module[location->module], location->offset));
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
