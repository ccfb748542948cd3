#include "events/image.h"

#include "base/spare.h"
#include "base/text.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

static guint hash_image(const void *item)
{
    const Image *image = item;
    const char *build_id = image->module.build_id;
    uint64_t hash = hash_mix(g_str_hash(image->module.path), build_id ? g_str_hash(build_id) : 0);
    hash = hash_mix(hash_mix(hash, image->device), image->module.anchor_address);
    return hash_mix(hash_mix(hash, image->inode), image->generation);
}

static gboolean images_equal(const void *left_item, const void *right_item)
{
    const Image *left = left_item;
    const Image *right = right_item;
    return left->module.kind == right->module.kind && left->device == right->device &&
           left->was_deleted == right->was_deleted && left->inode == right->inode &&
           left->generation == right->generation &&
           left->module.anchor_address == right->module.anchor_address &&
           g_str_equal(left->module.path, right->module.path) &&
           g_strcmp0(left->module.build_id, right->module.build_id) == 0;
}

static void free_image(void *item)
{
    Image *image = item;
    g_free((char *)image->module.path);
    g_free((char *)image->module.build_id);
    g_free((char *)image->module.anchor);
    g_free(image);
}

void image_set_init(ImageSet *set)
{
    *set = (ImageSet){
        .images = g_hash_table_new_full(hash_image, images_equal, free_image, NULL),
        .scratch = g_string_new(NULL),
    };
}

void image_set_clear(ImageSet *set)
{
    g_hash_table_unref(set->images);
    g_string_free(set->scratch, TRUE);
}

static bool is_anonymous(const Change *map)
{
    static const char *const prefixes[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[anon", "[heap]", "[stack",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(map->name, prefixes[i]))
            return true;
    }
    /* JIT compilers map a memfd twice, to write the code and to run it. */
    return !*map->name || (g_str_has_prefix(map->name, "/memfd:") && !map->build_id_size);
}

static Module describe_kernel(const Change *map)
{
    /* Old versions of perf leave the bracket open, or name no symbol. */
    if (!g_str_has_prefix(map->name, "[kernel.kallsyms"))
        return (Module){.kind = MODULE_KERNEL, .path = map->name, .anchor_address = map->start};
    const char *bracket = strchr(map->name, ']');
    bool has_anchor = bracket && bracket[1] && map->file_offset;
    return (Module){
        .kind = MODULE_KERNEL,
        .path = KERNEL_IMAGE_NAME,
        .anchor = has_anchor ? bracket + 1 : NULL,
        .anchor_address = has_anchor ? map->file_offset : 0,
    };
}

/* The strings of the result are the map's or are in `scratch`. */
static Image describe(const Change *map, GString *scratch)
{
    if (map->is_kernel)
        return (Image){.module = describe_kernel(map)};
    if (is_anonymous(map))
        return (Image){.module = {.kind = MODULE_ANONYMOUS, .path = "[anon]"}};
    if (g_str_equal(map->name, "[vdso]"))
        return (Image){.module = {.kind = MODULE_VDSO, .path = map->name}};
    if (map->name[0] == '[')
        return (Image){.module = {.kind = MODULE_ANONYMOUS, .path = map->name}};

    g_string_assign(scratch, map->name);
    bool was_deleted = proc_maps_cut_deleted(scratch->str);
    return (Image){
        .module = {.kind = MODULE_ELF, .path = spare_path_restore(scratch->str)},
        .device = map->device,
        .inode = map->inode,
        .generation = map->generation,
        .was_deleted = was_deleted,
    };
}

Image *image_set_intern(ImageSet *set, const Change *map)
{
    g_autofree char *build_id =
        map->build_id_size ? text_hex(map->build_id, map->build_id_size) : NULL;
    Image wanted = describe(map, set->scratch);
    wanted.module.build_id = build_id;
    Image *image = g_hash_table_lookup(set->images, &wanted);
    if (image)
        return image;

    image = g_memdup2(&wanted, sizeof wanted);
    image->module.path = g_strdup(wanted.module.path);
    image->module.anchor = g_strdup(wanted.module.anchor);
    image->module.build_id = g_steal_pointer(&build_id);
    image->serial = ++set->last_serial;
    g_hash_table_add(set->images, image);
    return image;
}

/*
 * Devices are not compared: overlayfs and btrfs show stat() another one than the mapping has.
 * overlayfs may also put a number of its own in the upper half of the inode's.
 */
bool image_has_inode_of(const Image *image, int fd)
{
    long generation = 0;
    bool is_reused = image->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
                     (uint32_t)generation != (uint32_t)image->generation;
    struct stat status;
    return fstat(fd, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)image->inode &&
           !is_reused;
}

static gboolean is_unused(void *key, void *value G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    const Image *image = key;
    return image->users == 0;
}

void image_set_forget_unused(ImageSet *set)
{
    g_hash_table_foreach_remove(set->images, is_unused, NULL);
}
