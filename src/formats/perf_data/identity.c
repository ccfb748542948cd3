#include "formats/perf_data/identity.h"

#include "base/cleanup.h"
#include "symbols/files/rooted_file.h"
#include "symbols/kernel/kernel.h"

#include <inttypes.h>

typedef struct {
    uint64_t inode;
    uint64_t generation; /* 0 if not known */
} FileNumber;

struct Identities {
    const Source *source;
    const PerfFile *file;
    Profile *profile;
    GHashTable *last_files; /* "DEVICE PATH" to the FileNumber that was last mapped from there */
};

Identities *identities_new(const Source *source, const PerfFile *file, Profile *profile)
{
    Identities *identities = g_new(Identities, 1);
    *identities = (Identities){source, file, profile,
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    /* Binaries are looked at before the last sample's time is known. */
    if (source->path)
        recorded_run_ended_by(profile, file_written_ns(source->path));
    return identities;
}

void identities_free(Identities *identities)
{
    g_hash_table_unref(identities->last_files);
    g_free(identities);
}

static char *key_of(uint64_t device, const char *path)
{
    return g_strdup_printf("%" PRIx64 " %s", device, path);
}

/* perf writes which kernel it was only when it ends, but where that kernel lay at the start. */
static void recognise_kernel(const Identities *identities, const Change *map)
{
    if (identities->source->symbolizer && g_str_has_prefix(map->name, KERNEL_IMAGE_NAME) &&
        !profile_fact(identities->profile, FACT_KERNEL_RELEASE))
        kernel_recognise(identities->profile, map->name + strlen(KERNEL_IMAGE_NAME),
                         map->file_offset, map->start + map->length);
}

void identities_apply(Identities *identities, const Change *change)
{
    if (change->kind != CHANGE_MAP)
        return;
    if (change->is_kernel)
        recognise_kernel(identities, change);
    else if (change->inode && !change->is_data)
        g_hash_table_insert(
            identities->last_files, key_of(change->device, change->name),
            g_memdup2(&(FileNumber){change->inode, change->generation}, sizeof(FileNumber)));
}

/* perf reads build ids as it ends, so they are those of the last file at each path. */
static bool was_replaced_while_recorded(const Identities *identities, const Image *image)
{
    g_autofree char *key = key_of(image->device, image->module.path);
    const FileNumber *last = g_hash_table_lookup(identities->last_files, key);
    if (!last || !image->inode)
        return false;
    return last->inode != image->inode ||
           (last->generation && image->generation && last->generation != image->generation);
}

/* What the host or the time rules out is left to the symbolizer. */
static bool is_replaced_now(const Identities *identities, const Image *image)
{
    const Symbolizer *symbolizer = identities->source->symbolizer;
    RecordedRun run = recorded_run_of(identities->profile);
    if (!image->inode || !symbolizer || symbolizer_symfs(symbolizer) ||
        !recorded_run_allows(&run, image->module.path, NULL))
        return false;
    AUTO_FD int fd = rooted_file_open(NULL, image->module.path, NULL);
    return fd >= 0 && !image_has_inode_of(image, fd);
}

static bool is_gone(const Identities *identities, const Image *image)
{
    const Monitor *monitor = identities->source->monitor;
    const char *path = image->module.path;
    if (image->was_deleted)
        return true;
    if (was_replaced_while_recorded(identities, image)) {
        monitor_warn(monitor,
                     "%s was replaced during the recording, so the earlier file is left unnamed; "
                     "`perf record --buildid-mmap` tells the two apart",
                     path);
        return true;
    }
    if (perf_file_build_id(identities->file, path) || !is_replaced_now(identities, image))
        return false;
    monitor_warn(monitor,
                 "%s is another file than the one that was recorded without a build id, so it is "
                 "not used; " SYMFS_REMEDY,
                 path);
    return true;
}

void identities_identify(void *data, uint32_t pid G_GNUC_UNUSED, const Mapping *mapping,
                         Module *module)
{
    const Identities *identities = data;
    if (module->build_id)
        return;
    if (is_gone(identities, mapping->image)) {
        g_autofree char *path = g_strconcat(module->path, DELETED_SUFFIX, NULL);
        module->path = profile_intern(identities->profile, path);
    }
    module->build_id = perf_file_build_id(identities->file, module->path);
}
