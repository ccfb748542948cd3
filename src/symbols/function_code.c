/* Copies the code of functions from their binaries into a profile. */
#include "symbols/stored_code.h"
#include "symbols/symbolizer_private.h"

/* A larger symbol is a whole blob of code under one name, and no use in a listing. */
enum { MAX_FUNCTION_BYTES = 16 << 20 };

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
        return stored_code_at(profile, index);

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
    return stored_code_at(profile, profile->code->len - 1);
}

const FunctionCode *symbolizer_function_code(Symbolizer *symbolizer, Profile *profile,
                                             LocationId location)
{
    const FunctionCode *stored = stored_code_find(profile, location);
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

static char *build_time_part(const Module *module)
{
    return g_strconcat("built:", module->build_id ?: module->path, NULL);
}

/* Stored lines outlive their binary, and so must the time after which a source is suspect. */
static void keep_build_time(Profile *profile, ModuleId module, Binary *binary)
{
    int64_t time = binary_debug_info(binary) ? binary_built_by_ns(binary) : 0;
    if (!time)
        return;
    g_autofree char *name = build_time_part(profile_module(profile, module));
    g_autoptr(GBytes) content = g_bytes_new(&(int64_t){GINT64_TO_LE(time)}, sizeof time);
    profile_set_part(profile, name, content);
}

int64_t kept_build_time(const Profile *profile, const Module *module)
{
    g_autofree char *name = build_time_part(module);
    GBytes *content = profile_part(profile, name);
    int64_t time = 0;
    if (content && g_bytes_get_size(content) == sizeof time)
        memcpy(&time, g_bytes_get_data(content, NULL), sizeof time);
    return GINT64_FROM_LE(time);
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
        if (binary)
            keep_build_time(profile, module, binary);
    }
}
