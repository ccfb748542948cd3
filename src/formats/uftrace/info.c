#include "formats/uftrace/info.h"

#include "base/file.h"
#include "formats/uftrace/files.h"

#define SIGNATURE "Ftrace!"

enum {
    HEADER_BYTES = 40,
    FILE_VERSION = 4,
    LITTLE_ENDIAN_MARK = 1,
    CLASS_64_BIT = 2,
    FEATURE_KERNEL = 1 << 2,
    FEATURE_RELATIVE_SYMBOLS = 1 << 5,
    FEATURE_ESTIMATED_RETURNS = 1 << 11,
};

static GBytes *map_info(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, "info", NULL);
    return file_map(path, error);
}

bool uftrace_has_signature(const char *directory)
{
    g_autoptr(GBytes) bytes = map_info(directory, NULL);
    return bytes && g_bytes_get_size(bytes) >= sizeof SIGNATURE &&
           memcmp(g_bytes_get_data(bytes, NULL), SIGNATURE, sizeof SIGNATURE) == 0;
}

static bool read_header(UftraceInfo *info, const char *directory, GError **error)
{
    g_autoptr(GBytes) bytes = map_info(directory, error);
    if (!bytes)
        return false;
    Cursor file = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    Cursor header = cursor_slice(&file, HEADER_BYTES);
    cursor_skip(&header, sizeof SIGNATURE);
    uint32_t version = cursor_u32(&header);
    cursor_u16(&header);
    uint8_t byte_order = cursor_u8(&header);
    info->is_64_bit = cursor_u8(&header) == CLASS_64_BIT;
    uint64_t features = cursor_u64(&header);
    if (header.failed)
        return fail(error, ERROR_CORRUPT, "info ends at byte %zu, inside its header", file.size);
    if (byte_order != LITTLE_ENDIAN_MARK)
        return fail(error, ERROR_UNSUPPORTED, "only traces of little-endian machines can be read");
    if (version != FILE_VERSION)
        return fail(error, ERROR_UNSUPPORTED,
                    "the data has version %u, and only %d (as from uftrace 0.13) can be read",
                    version, FILE_VERSION);
    info->has_kernel_records = features & FEATURE_KERNEL;
    info->has_estimated_returns = features & FEATURE_ESTIMATED_RETURNS;
    info->has_relative_symbols = features & FEATURE_RELATIVE_SYMBOLS;
    return true;
}

static void add_line(UftraceInfo *info, char *line)
{
    char *colon = strchr(line, ':');
    if (!colon || g_str_has_prefix(colon, ":lines="))
        return;
    char *equals = strchr(colon, '=');
    bool is_grouped = equals && g_str_has_prefix(colon - MIN(colon - line, 4), "info:");
    char *end = is_grouped ? equals : colon;
    g_hash_table_insert(info->values, g_strndup(line, end - line), g_strdup(end + 1));
}

UftraceInfo *uftrace_info_read(const char *directory, GError **error)
{
    g_autoptr(UftraceInfo) info = g_new0(UftraceInfo, 1);
    info->values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!read_header(info, directory, error))
        return NULL;
    g_autofree char *text = uftrace_read_text(directory, "info", HEADER_BYTES, error);
    if (!text)
        return NULL;
    char *rest = text;
    for (char *line; (line = uftrace_next_line(&rest));)
        add_line(info, line);
    return g_steal_pointer(&info);
}

void uftrace_info_free(UftraceInfo *info)
{
    g_hash_table_unref(info->values);
    g_free(info);
}

const char *uftrace_info_value(const UftraceInfo *info, const char *key)
{
    return g_hash_table_lookup(info->values, key);
}
