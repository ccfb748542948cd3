#include "record/binaries.h"

#include "base/file.h"
#include "symbols/files/rooted_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum {
    MAX_HELD_FILES = 512,
    MAX_LINES_TO_KERNEL_ANCHOR = 16,
};

#define KERNEL_ANCHOR "_stext"

typedef struct {
    uint64_t image_serial;
    ElfFile *file; /* NULL with a reader */
    int fd;        /* only with a reader */
    char *path;
    char *identity;
    dev_t device;
    ino_t inode;
    struct timespec written;
    bool is_in_use;
    char *root; /* of its module in this window */
} HeldFile;

struct Binaries {
    Symbolizer *symbolizer;
    BinaryReader reader;
    GHashTable *held;   /* image serial to HeldFile */
    GHashTable *in_use; /* the identities of this window's modules, to image serials */
    GString *text;      /* a string of the module that was last identified */
    GString *root;
    char *kernel_build_id;
    char *vdso_build_id;
    uint64_t kernel_anchor_address;
    bool knows_kernel;
};

static void free_held_file(void *item)
{
    HeldFile *held = item;
    g_clear_pointer(&held->file, elf_file_unref);
    close_fd(&held->fd);
    g_free(held->path);
    g_free(held->identity);
    g_free(held->root);
    g_free(held);
}

static char *own_vdso_build_id(void)
{
    const uint8_t *image = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
    const ElfW(Ehdr) *header = (const void *)image;
    for (size_t i = 0; header && i < header->e_phnum; i++) {
        const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(image + header->e_phoff) + i;
        if (segment->p_type == PT_NOTE)
            return build_id_from_notes(image + segment->p_offset, segment->p_filesz);
    }
    return NULL;
}

Binaries *binaries_new(Symbolizer *symbolizer)
{
    Binaries *binaries = g_new0(Binaries, 1);
    binaries->symbolizer = symbolizer;
    binaries->held = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_held_file);
    binaries->in_use = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    binaries->text = g_string_new(NULL);
    binaries->root = g_string_new(NULL);
    binaries->vdso_build_id = own_vdso_build_id();
    return binaries;
}

void binaries_free(Binaries *binaries)
{
    g_hash_table_unref(binaries->held);
    g_hash_table_unref(binaries->in_use);
    g_string_free(binaries->text, TRUE);
    g_string_free(binaries->root, TRUE);
    g_free(binaries->kernel_build_id);
    g_free(binaries->vdso_build_id);
    g_free(binaries);
}

void binaries_set_reader(Binaries *binaries, const BinaryReader *reader)
{
    binaries->reader = *reader;
}

/* 0 if kallsyms is restricted, or has data before the text, which is too much to read here. */
static uint64_t read_kernel_anchor(void)
{
    g_autoptr(FILE) symbols = fopen("/proc/kallsyms", "re");
    g_autofree char *line = NULL;
    size_t capacity = 0;
    for (int seen = 0; symbols && getline(&line, &capacity, symbols) > 0;) {
        uint64_t address = strtoull(line, NULL, 16);
        if (g_str_has_suffix(line, " " KERNEL_ANCHOR "\n"))
            return address;
        /* Per-CPU variables come first on older kernels. */
        if (!strstr(line, " A ") && ++seen > MAX_LINES_TO_KERNEL_ANCHOR)
            break;
    }
    return 0;
}

static void identify_kernel(Binaries *binaries, Module *module)
{
    if (!binaries->knows_kernel) {
        g_autofree char *notes = NULL;
        size_t size;
        if (g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL))
            binaries->kernel_build_id = build_id_from_notes(notes, size);
        binaries->kernel_anchor_address = read_kernel_anchor();
        binaries->knows_kernel = true;
    }
    module->build_id = binaries->kernel_build_id;
    module->anchor_address = binaries->kernel_anchor_address;
    module->anchor = module->anchor_address ? KERNEL_ANCHOR : NULL;
}

static HeldFile *open_if_mapped(const BinaryReader *reader, const char *root, const char *path,
                                const Image *image)
{
    AUTO_FD int fd = rooted_file_open(root, path, NULL);
    const char *build_id = image->module.build_id;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || (!build_id && !image_has_inode_of(image, fd)))
        return NULL;
    g_autoptr(ElfFile) file =
        reader->identify ? NULL : elf_file_open_fd(fd, image->module.path, NULL);
    g_autofree char *identity = reader->identify ? reader->identify(reader->data, fd)
                                                 : g_strdup(file ? elf_file_identity(file) : NULL);
    if (!identity || (build_id && !build_ids_equal(build_id, identity)))
        return NULL;
    HeldFile *held = g_new(HeldFile, 1);
    *held = (HeldFile){
        .image_serial = image->serial,
        .file = g_steal_pointer(&file),
        .fd = reader->identify ? g_steal_fd(&fd) : -1,
        .path = g_strdup(image->module.path),
        .identity = g_steal_pointer(&identity),
        .device = status.st_dev,
        .inode = status.st_ino,
        .written = status.st_mtim,
    };
    return held;
}

static HeldFile *open_mapped_file(const BinaryReader *reader, uint32_t pid, const char *root,
                                  const Mapping *mapping)
{
    const Image *image = mapping->image;
    g_autofree char *mapped = g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
                                              mapping->start, mapping->end);
    g_autofree char *executable = g_strdup_printf("/proc/%u/exe", pid);
    const char *others[] = {mapped, executable, image->module.path};
    HeldFile *held = open_if_mapped(reader, root, image->module.path, image);
    for (size_t i = 0; !held && i < G_N_ELEMENTS(others); i++)
        held = open_if_mapped(reader, NULL, others[i], image);
    return held;
}

static bool is_at_own_path(const HeldFile *held, const char *path)
{
    struct stat status;
    return held && stat(path, &status) == 0 && status.st_dev == held->device &&
           status.st_ino == held->inode;
}

/* False if that is not known, as when the process has ended. */
static bool differs_from_ours(uint32_t pid, const char *entry)
{
    g_autofree char *their_path = g_strdup_printf("/proc/%u/%s", pid, entry);
    g_autofree char *our_path = g_strconcat("/proc/self/", entry, NULL);
    struct stat theirs;
    struct stat ours;
    return stat(their_path, &theirs) == 0 && stat(our_path, &ours) == 0 &&
           (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

static void hand_over(const Binaries *binaries, const HeldFile *held)
{
    Module module = {
        .kind = MODULE_ELF,
        .path = held->path,
        .build_id = held->identity,
        .root = held->root,
    };
    if (!held->file)
        binaries->reader.hand_over(binaries->reader.data, &module, held->fd);
    else if (binaries->symbolizer && !is_at_own_path(held, module.path))
        symbolizer_add_binary(binaries->symbolizer, &module, held->file);
}

/* A mapping without a build id looks the same after its file has been written over in place. */
static bool was_overwritten(const HeldFile *held)
{
    struct stat status;
    return is_at_own_path(held, held->path) && stat(held->path, &status) == 0 &&
           memcmp(&status.st_mtim, &held->written, sizeof held->written) != 0;
}

static void identify_file(Binaries *binaries, uint32_t pid, const Mapping *mapping, Module *module)
{
    g_string_printf(binaries->root, "/proc/%u/root", pid);
    HeldFile *held = g_hash_table_lookup(binaries->held, &mapping->image->serial);
    if (held && !module->build_id && was_overwritten(held)) {
        g_hash_table_remove(binaries->held, &mapping->image->serial);
        held = NULL;
    }
    HeldFile *opened =
        held ? NULL : open_mapped_file(&binaries->reader, pid, binaries->root->str, mapping);
    held = held ? held : opened;

    if (!is_at_own_path(held, module->path) &&
        (differs_from_ours(pid, "ns/mnt") || differs_from_ours(pid, "root")))
        module->root = binaries->root->str;
    if (held) {
        held->is_in_use = true;
        g_hash_table_insert(binaries->in_use, g_strdup(held->identity),
                            g_memdup2(&held->image_serial, sizeof held->image_serial));
        g_free(held->root);
        held->root = g_strdup(module->root);
        module->build_id = g_string_assign(binaries->text, held->identity)->str;
        /* Unwinding needs it at once. */
        if (held->file)
            hand_over(binaries, held);
    } else if (!module->build_id && g_file_test(module->path, G_FILE_TEST_EXISTS)) {
        /* Nothing could tell later that the file now at this path is another one. */
        g_string_printf(binaries->text, "%s" DELETED_SUFFIX, module->path);
        module->path = binaries->text->str;
    }

    if (opened && g_hash_table_size(binaries->held) < MAX_HELD_FILES)
        g_hash_table_insert(binaries->held, &opened->image_serial, opened);
    else if (opened)
        free_held_file(opened);
}

void binaries_identify(void *data, uint32_t pid, const Mapping *mapping, Module *module)
{
    Binaries *binaries = data;
    /* A 32-bit process has another vdso than ours. */
    bool is_like_us = (mapping->start > UINT32_MAX) == (UINTPTR_MAX > UINT32_MAX);
    if (module->kind == MODULE_ELF)
        identify_file(binaries, pid, mapping, module);
    else if (module->kind == MODULE_KERNEL)
        identify_kernel(binaries, module);
    else if (module->kind == MODULE_VDSO && is_like_us)
        module->build_id = binaries->vdso_build_id;
    else if (module->kind == MODULE_VDSO)
        module->path = "[vdso32]";
}

static gboolean end_use(void *key G_GNUC_UNUSED, void *value, void *data)
{
    HeldFile *held = value;
    if (!held->is_in_use)
        return TRUE;
    hand_over(data, held);
    held->is_in_use = false;
    return FALSE;
}

void binaries_end_window(Binaries *binaries)
{
    g_hash_table_foreach_remove(binaries->held, end_use, binaries);
    g_hash_table_remove_all(binaries->in_use);
}

static FrameRule *find_rule(void *data, const Module *module, uint64_t offset)
{
    const Binaries *binaries = data;
    if (!module->build_id)
        return NULL;
    const uint64_t *serial = g_hash_table_lookup(binaries->in_use, module->build_id);
    const HeldFile *held = serial ? g_hash_table_lookup(binaries->held, serial) : NULL;
    if (!held && module->kind != MODULE_VDSO)
        return NULL;
    return binaries->reader.find_rule(binaries->reader.data, module, held ? held->fd : -1, offset);
}

RuleSource binaries_rule_source(Binaries *binaries)
{
    return (RuleSource){binaries->reader.find_rule ? find_rule : NULL, binaries};
}
