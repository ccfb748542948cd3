#include "record/branches/memory_map.h"

#include "base/cleanup.h"
#include "base/newer_calls.h"
#include "base/proc_maps.h"
#include "base/spare.h"
#include "record/procfs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { ORDINARY = 1, SPECIAL = -1 };

static void read_status(MemoryMap *map, pid_t tid)
{
    static const char RESIDENT[] = "\nVmRSS:";
    g_autofree char *status = procfs_read(tid, "status", NULL);
    map->has_shadow_stack = !status || strstr(status, "x86_Thread_features:\tshstk");
    const char *resident = status ? strstr(status, RESIDENT) : NULL;
    map->resident_bytes = resident ? strtoull(resident + strlen(RESIDENT), NULL, 10) << 10 : 0;
}

static bool parse_region(char *line, Region *region)
{
    MapsEntry entry;
    if (!proc_maps_parse_line(line, &entry))
        return false;
    proc_maps_cut_deleted(entry.name);
    *region = (Region){
        .start = entry.start,
        .end = entry.end,
        .inode = entry.inode,
        .name = spare_path_restore(entry.name),
        .writable = entry.writable,
        .executable = entry.executable,
        .shared = entry.shared,
    };
    return true;
}

static void parse_regions(MemoryMap *map)
{
    char *rest = map->text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        Region region = {0};
        if (parse_region(line, &region)) {
            g_array_append_val(map->regions, region);
        } else if (g_str_has_prefix(line, "VmFlags:") && map->regions->len &&
                   (strstr(line, " um") || strstr(line, " uw") || strstr(line, " ui"))) {
            g_array_index(map->regions, Region, map->regions->len - 1).has_fault_handler = true;
            map->has_fault_handler = true;
        }
    }
}

static void find_clock_pages(MemoryMap *map, pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/time", tid);
    g_autofree char *theirs = g_file_read_link(path, NULL);
    g_autofree char *ours = g_file_read_link("/proc/self/ns/time", NULL);
    if (g_strcmp0(theirs, ours) != 0)
        return;
    for (size_t i = 0; i < map->regions->len && !map->clock_pages; i++) {
        const Region *region = &g_array_index(map->regions, Region, i);
        if (g_str_has_prefix(region->name, CLOCK_PAGES_PREFIX))
            map->clock_pages = region->start;
    }
}

MemoryMap *memory_map_read(pid_t pid, pid_t tid, bool with_flags)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, with_flags ? "smaps" : "maps");
    g_autoptr(FILE) file = fopen(path, "re");
    g_autofree char *text = NULL;
    size_t capacity = 0;
    if (!file || getdelim(&text, &capacity, '\0', file) < 0)
        return NULL;
    MemoryMap *map = g_atomic_rc_box_new0(MemoryMap);
    map->pid = pid;
    map->text = g_steal_pointer(&text);
    map->regions = g_array_new(FALSE, FALSE, sizeof(Region));
    map->has_flags = with_flags;
    read_status(map, tid);
    parse_regions(map);
    find_clock_pages(map, tid);
    return map;
}

MemoryMap *memory_map_ref(MemoryMap *map)
{
    return g_atomic_rc_box_acquire(map);
}

static void clear_map(void *data)
{
    MemoryMap *map = data;
    g_array_unref(map->regions);
    free(map->text);
}

void memory_map_unref(MemoryMap *map)
{
    g_atomic_rc_box_release_full(map, clear_map);
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const Region *region = item;
    return (address >= region->end) - (address < region->start);
}

Region *memory_map_find(const MemoryMap *map, uint64_t address)
{
    if (!map->regions->len)
        return NULL;
    return bsearch(&address, map->regions->data, map->regions->len, sizeof(Region),
                   compare_address);
}

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool looks_ordinary(const MemoryMap *map, const Region *region)
{
    static const char *const PLAIN[] = {"[heap]",    "[stack]",   "[vdso]",          "[anon",
                                        "/dev/zero", "/dev/shm/", "/dev/hugepages/", NULL};
    static const char *const SPECIAL_FILES[] = {"/dev/", "/sys/", "/proc/", "/dmabuf", NULL};
    const char *name = region->name;
    if (!*name || starts_with_any(name, PLAIN))
        return true;
    if (*name != '/' || starts_with_any(name, SPECIAL_FILES))
        return false;
    /* A device node can lie anywhere. What has no name any more is a memfd or a deleted file. */
    g_autofree char *path = g_strdup_printf("/proc/%d/root%s", map->pid, name);
    struct statx status;
    return statx_or_stat(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT | AT_SYMLINK_NOFOLLOW,
                         STATX_TYPE, &status) < 0 ||
           !(S_ISCHR(status.stx_mode) || S_ISBLK(status.stx_mode));
}

bool region_is_ordinary(const MemoryMap *map, Region *region)
{
    if (!region->is_ordinary)
        region->is_ordinary = looks_ordinary(map, region) ? ORDINARY : SPECIAL;
    return region->is_ordinary == ORDINARY;
}

CodeKind memory_map_code_kind(const MemoryMap *map, uint64_t address)
{
    const Region *region = memory_map_find(map, address);
    if (!region || !region->executable)
        return CODE_NONE;
    /* Other code changes only with a new mapping or protection, of which the kernel tells. */
    bool is_from_file = region->inode && !g_str_has_prefix(region->name, "/memfd:");
    return is_from_file && !region->writable && !region->shared ? CODE_STABLE : CODE_CHANGING;
}

bool memory_map_runs_any(const MemoryMap *map, GHashTable *paths)
{
    for (size_t i = 0; i < map->regions->len; i++) {
        const Region *region = &g_array_index(map->regions, Region, i);
        if (region->executable && g_hash_table_contains(paths, region->name))
            return true;
    }
    return false;
}
