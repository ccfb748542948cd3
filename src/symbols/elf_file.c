#include "symbols/elf_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/elf/elf_symbols.h"
#include "symbols/files/rooted_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>

struct ElfFile {
    char *path;
    Elf *elf;
    int fd;      /* open if the file is read piece by piece, and not mapped */
    void *image; /* the content, if it came as bytes */
    uint64_t size;
    int64_t written_ns;
    GElf_Ehdr header;
    GArray *segments; /* of GElf_Phdr: the loadable ones */
    char *build_id;
    char *content_hash;
    GArray *functions;
};

static ElfFile *new_file(const char *name)
{
    elf_version(EV_CURRENT);
    ElfFile *file = g_rc_box_new0(ElfFile);
    file->path = g_strdup(name);
    file->fd = -1;
    file->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
    return file;
}

static void clear_file(void *data)
{
    ElfFile *file = data;
    g_clear_pointer(&file->functions, g_array_unref);
    g_array_unref(file->segments);
    elf_end(file->elf);
    close_fd(&file->fd);
    g_free(file->image);
    g_free(file->content_hash);
    g_free(file->build_id);
    g_free(file->path);
}

ElfFile *elf_file_ref(ElfFile *file)
{
    return g_rc_box_acquire(file);
}

void elf_file_unref(ElfFile *file)
{
    g_rc_box_release_full(file, clear_file);
}

static bool read_headers(ElfFile *file, GError **error)
{
    if (file->elf && elf_kind(file->elf) != ELF_K_ELF)
        return fail(error, ERROR_UNSUPPORTED, "%s is not an ELF file", file->path);
    size_t count;
    if (!file->elf || !gelf_getehdr(file->elf, &file->header) ||
        elf_getphdrnum(file->elf, &count) < 0)
        return fail(error, ERROR_CORRUPT, "%s is a damaged ELF file: %s", file->path,
                    elf_errmsg(-1));
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            g_array_append_val(file->segments, segment);
    }
    const void *id;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (id_size > 0)
        file->build_id = text_hex(id, id_size);
    return true;
}

/* Whoever may write to a file can shorten it under a mapping, and so end us with SIGBUS. */
static bool is_safe_to_map(const struct stat *status)
{
    return (status->st_uid == 0 || status->st_uid == geteuid()) && !(status->st_mode & S_IWOTH);
}

static bool attach(ElfFile *file, int fd, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read %s", file->path);
    if (!S_ISREG(status.st_mode))
        return fail(error, ERROR_UNSUPPORTED, "%s is not a regular file", file->path);
    file->size = status.st_size;
    file->written_ns =
        CLAMP(status.st_mtim.tv_sec, 0, UINT32_MAX) * NS_PER_SECOND + status.st_mtim.tv_nsec;
    if (is_safe_to_map(&status)) {
        file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
        if (elf_kind(file->elf) == ELF_K_ELF && elf_cntl(file->elf, ELF_C_FDREAD) < 0)
            return fail(error, ERROR_FAILED, "cannot read %s: %s", file->path, elf_errmsg(-1));
        return true;
    }
    file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (file->fd < 0)
        return fail_errno(error, "cannot read %s", file->path);
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    return true;
}

ElfFile *elf_file_open_fd(int fd, const char *name, GError **error)
{
    g_autoptr(ElfFile) file = new_file(name);
    return attach(file, fd, error) && read_headers(file, error) ? g_steal_pointer(&file) : NULL;
}

ElfFile *elf_file_open(const char *path, GError **error)
{
    AUTO_FD int fd = rooted_file_open(NULL, path, error);
    return fd < 0 ? NULL : elf_file_open_fd(fd, path, error);
}

ElfFile *elf_file_open_bytes(GBytes *content, const char *name, GError **error)
{
    g_autoptr(ElfFile) file = new_file(name);
    file->size = g_bytes_get_size(content);
    /* A copy, because libelf writes to the headers of sections that it decompresses. */
    file->image = g_memdup2(g_bytes_get_data(content, NULL), file->size);
    file->elf = elf_memory(file->image, file->size);
    return read_headers(file, error) ? g_steal_pointer(&file) : NULL;
}

const char *elf_file_path(const ElfFile *file)
{
    return file->path;
}

int64_t elf_file_written_ns(const ElfFile *file)
{
    return file->written_ns;
}

Elf *elf_file_handle(const ElfFile *file)
{
    return file->elf;
}

const GElf_Ehdr *elf_file_header(const ElfFile *file)
{
    return &file->header;
}

uint16_t elf_file_machine(const ElfFile *file)
{
    return file->header.e_machine;
}

uint64_t elf_file_size(const ElfFile *file)
{
    return file->size;
}

const char *elf_file_build_id(const ElfFile *file)
{
    return file->build_id;
}

static char *hash_content(const ElfFile *file)
{
    if (file->fd >= 0)
        return file_hash_fd(file->fd, file->path, NULL);
    size_t size;
    const char *content = elf_rawfile(file->elf, &size);
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)content, size);
}

const char *elf_file_identity(ElfFile *file)
{
    if (!file->build_id && !file->content_hash) {
        g_autofree char *hash = hash_content(file);
        file->content_hash = g_strconcat(CONTENT_HASH_PREFIX, hash, NULL);
    }
    return file->build_id ? file->build_id : file->content_hash;
}

bool elf_file_offset_to_address(const ElfFile *file, uint64_t offset, uint64_t *address)
{
    bool is_found = false;
    for (size_t i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
        if (offset < segment->p_offset || offset - segment->p_offset >= segment->p_filesz)
            continue;
        *address = offset - segment->p_offset + segment->p_vaddr;
        is_found = true;
        if (segment->p_flags & PF_X)
            break;
    }
    return is_found;
}

static bool find_range(const ElfFile *file, uint64_t address, uint64_t size, uint64_t *offset)
{
    for (size_t i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
        uint64_t into = address - segment->p_vaddr;
        if (address >= segment->p_vaddr && into < segment->p_filesz &&
            size <= segment->p_filesz - into) {
            *offset = segment->p_offset + into;
            return true;
        }
    }
    return false;
}

bool elf_file_address_to_offset(const ElfFile *file, uint64_t address, uint64_t *offset)
{
    return find_range(file, address, 1, offset);
}

GBytes *elf_file_read(const ElfFile *file, uint64_t offset, uint64_t size)
{
    if (offset > file->size || size > file->size - offset)
        return NULL;
    if (file->fd < 0)
        return g_bytes_new(elf_rawfile(file->elf, NULL) + offset, size);
    g_autofree void *bytes = g_try_malloc(size);
    if (!bytes || pread(file->fd, bytes, size, offset) != (ssize_t)size)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

GBytes *elf_file_bytes(const ElfFile *file, uint64_t address, uint64_t size)
{
    uint64_t offset;
    return find_range(file, address, size, &offset) ? elf_file_read(file, offset, size) : NULL;
}

Elf_Scn *elf_file_section(const ElfFile *file, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, header) &&
            g_strcmp0(elf_strptr(file->elf, names, header->sh_name), name) == 0)
            return section;
    }
    return NULL;
}

Elf_Scn *elf_file_section_of_type(const ElfFile *file, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    }
    return NULL;
}

const ElfSymbol *elf_file_functions(ElfFile *file, size_t *count)
{
    if (!file->functions) {
        GElf_Shdr header;
        Elf_Scn *table = elf_file_section_of_type(file, SHT_SYMTAB, &header);
        if (!table)
            table = elf_file_section_of_type(file, SHT_DYNSYM, &header);
        file->functions = elf_symbols_read(file->elf, elf_file_machine(file), table);
    }
    *count = file->functions->len;
    return (const ElfSymbol *)file->functions->data;
}
