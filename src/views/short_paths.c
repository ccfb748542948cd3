#include "views/short_paths.h"

struct ShortPaths {
    GHashTable *known;
    GHashTable *shared_ends; /* an end of a path to whether several paths have it */
};

ShortPaths *short_paths_new(void)
{
    ShortPaths *paths = g_new(ShortPaths, 1);
    paths->known = g_hash_table_new(g_str_hash, g_str_equal);
    paths->shared_ends = g_hash_table_new(g_str_hash, g_str_equal);
    return paths;
}

ShortPaths *short_paths_of(const Grouping *grouping)
{
    ShortPaths *paths = short_paths_new();
    for (ModuleId id = 0; id < grouping->profile->modules->len; id++)
        short_paths_add(paths, profile_module(grouping->profile, id)->path);
    for (GroupId id = 0; grouping->options.by == GROUP_BY_LINE && id < grouping->groups->len; id++)
        short_paths_add(paths, grouping_group(grouping, id)->frame.file);
    return paths;
}

void short_paths_free(ShortPaths *paths)
{
    g_hash_table_unref(paths->known);
    g_hash_table_unref(paths->shared_ends);
    g_free(paths);
}

/* The end that has one more folder than `end`, or the whole path. */
static const char *longer_end(const char *path, const char *end)
{
    const char *slash = end - path > 1 ? memrchr(path, '/', end - path - 1) : NULL;
    return slash ? slash + 1 : path;
}

void short_paths_add(ShortPaths *paths, const char *path)
{
    if (!path || !g_hash_table_add(paths->known, (char *)path))
        return;
    for (const char *end = path_last_part(path);; end = longer_end(path, end)) {
        gboolean is_shared = g_hash_table_contains(paths->shared_ends, end);
        g_hash_table_insert(paths->shared_ends, (char *)end, GINT_TO_POINTER(is_shared));
        if (end == path)
            return;
    }
}

const char *short_path(const ShortPaths *paths, const char *path)
{
    const char *end = path ? path_last_part(path) : NULL;
    while (end != path && g_hash_table_lookup(paths->shared_ends, end))
        end = longer_end(path, end);
    return end;
}
