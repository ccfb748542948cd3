#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

enum { CHUNK_SIZE = 1 << 16, MAX_TREE_DEPTH = 500 };

static int open_for_reading(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        set_error_from_errno(error, "cannot open %s", path);
    return fd;
}

static bool require_regular(int fd, const char *name, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read %s", name);
    if (!S_ISREG(status.st_mode))
        return fail(error, ERROR_UNSUPPORTED, "%s is not a regular file", name);
    return true;
}

GBytes *file_map_fd(int fd, const char *name, GError **error)
{
    if (!require_regular(fd, name, error))
        return NULL;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(fd, FALSE, NULL);
    if (!mapped) {
        set_error_from_errno(error, "cannot map %s", name);
        return NULL;
    }
    return g_mapped_file_get_bytes(mapped);
}

GBytes *file_map(const char *path, GError **error)
{
    AUTO_FD int fd = open_for_reading(path, error);
    return fd < 0 ? NULL : file_map_fd(fd, path, error);
}

GBytes *file_read_fd(int fd, const char *name, size_t limit, GError **error)
{
    g_autoptr(GString) content = g_string_new(NULL);
    char chunk[CHUNK_SIZE];
    for (;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (got < 0) {
            set_error_from_errno(error, "cannot read %s", name);
            return NULL;
        }
        if (got == 0)
            return g_string_free_to_bytes(g_steal_pointer(&content));
        if ((size_t)got > limit - content->len) {
            set_error(error, ERROR_LIMIT, "%s is larger than the limit of %zu bytes", name, limit);
            return NULL;
        }
        g_string_append_len(content, chunk, got);
    }
}

bool file_write_all(int fd, const void *data, size_t size, const char *name, GError **error)
{
    const char *next = data;
    while (size > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, size));
        if (written < 0)
            return fail_errno(error, "cannot write %s", name);
        next += written;
        size -= (size_t)written;
    }
    return true;
}

bool file_copy_fd(int from, int to, const char *name, GError **error)
{
    off_t offset = 0;
    for (;;) {
        ssize_t copied = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, 1 << 30));
        if (copied < 0)
            return fail_errno(error, "cannot write %s", name);
        if (copied == 0)
            return true;
    }
}

char *file_hash_fd(int fd, const char *name, GError **error)
{
    if (!require_regular(fd, name, error))
        return NULL;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guchar chunk[CHUNK_SIZE];
    for (off_t offset = 0;;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, chunk, sizeof chunk, offset));
        if (got < 0) {
            set_error_from_errno(error, "cannot read %s", name);
            return NULL;
        }
        if (got == 0)
            return g_strdup(g_checksum_get_string(checksum));
        g_checksum_update(checksum, chunk, got);
        offset += got;
    }
}

bool file_is_hash(const char *text)
{
    enum { DIGITS = 64 };
    return text && strlen(text) == DIGITS && strspn(text, "0123456789abcdef") == DIGITS;
}

char *file_hash(const char *path, GError **error)
{
    AUTO_FD int fd = open_for_reading(path, error);
    return fd < 0 ? NULL : file_hash_fd(fd, path, error);
}

static char *random_temporary_name(void)
{
    return g_strdup_printf(".perfsmith-%08x%08x.tmp", g_random_int(), g_random_int());
}

static bool create_temporary(AtomicFile *file, mode_t mode)
{
    file->fd = openat(file->directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (file->fd >= 0 || errno != EOPNOTSUPP)
        return file->fd >= 0;
    /* NFS and some other file systems have no nameless files. */
    file->temporary_name = random_temporary_name();
    file->fd =
        openat(file->directory, file->temporary_name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    return file->fd >= 0;
}

AtomicFile *atomic_file_open(const char *path, mode_t mode, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autoptr(AtomicFile) file = g_new0(AtomicFile, 1);
    file->fd = -1;
    file->path = g_strdup(path);
    file->directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (file->directory < 0 || !create_temporary(file, mode)) {
        set_error_from_errno(error, "cannot create %s", path);
        return NULL;
    }
    return g_steal_pointer(&file);
}

void atomic_file_free(AtomicFile *file)
{
    if (file->temporary_name)
        unlinkat(file->directory, file->temporary_name, 0);
    close_fd(&file->fd);
    close_fd(&file->directory);
    g_free(file->temporary_name);
    g_free(file->path);
    g_free(file);
}

static bool put_in_place(AtomicFile *file)
{
    g_autofree char *name = g_path_get_basename(file->path);
    if (!file->temporary_name) {
        g_autofree char *source = g_strdup_printf("/proc/self/fd/%d", file->fd);
        if (linkat(AT_FDCWD, source, file->directory, name, AT_SYMLINK_FOLLOW) == 0)
            return true;
        if (errno != EEXIST)
            return false;
        file->temporary_name = random_temporary_name();
        if (linkat(AT_FDCWD, source, file->directory, file->temporary_name, AT_SYMLINK_FOLLOW) < 0)
            return false;
    }
    if (renameat(file->directory, file->temporary_name, file->directory, name) < 0)
        return false;
    g_clear_pointer(&file->temporary_name, g_free);
    return true;
}

bool atomic_file_commit(AtomicFile *file, GError **error)
{
    if (fsync(file->fd) < 0 || !put_in_place(file) || fsync(file->directory) < 0)
        return fail_errno(error, "cannot write %s", file->path);
    /* A program cannot be started while it is open for writing. */
    close_fd(&file->fd);
    return true;
}

bool file_write(const char *path, const void *data, size_t size, mode_t mode, GError **error)
{
    g_autoptr(AtomicFile) file = atomic_file_open(path, mode, error);
    return file && file_write_all(file->fd, data, size, path, error) &&
           atomic_file_commit(file, error);
}

bool file_copy(const char *from, const char *to, mode_t mode, GError **error)
{
    AUTO_FD int source = open_for_reading(from, error);
    if (source < 0 || !require_regular(source, from, error))
        return false;
    g_autoptr(AtomicFile) file = atomic_file_open(to, mode, error);
    return file && file_copy_fd(source, file->fd, to, error) && atomic_file_commit(file, error);
}

/* Never by a path: the tree's owner could turn a folder on it into a symlink meanwhile. */
static void remove_at(int parent, const char *name, dev_t device, unsigned depth)
{
    if (unlinkat(parent, name, 0) == 0 || depth > MAX_TREE_DEPTH)
        return;
    AUTO_FD int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) < 0 || status.st_dev != device)
        return;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", folder);
    /* Tools leave read-only folders behind, as Go does for its modules. */
    if ((status.st_mode & S_IRWXU) != S_IRWXU && status.st_uid == geteuid())
        chmod(link, S_IRWXU);
    g_autoptr(DIR) entries = opendir(link);
    close_fd(&folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            remove_at(dirfd(entries), entry->d_name, device, depth + 1);
    }
    unlinkat(parent, name, AT_REMOVEDIR);
}

void file_remove_tree(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        remove_at(AT_FDCWD, path, status.st_dev, 0);
}

Scratch *scratch_new(const char *parent, GError **error)
{
    const char *folder = parent ? parent : g_get_tmp_dir();
    g_autofree char *real = realpath(folder, NULL);
    g_autofree char *path = real ? g_build_filename(real, "perfsmith-XXXXXX", NULL) : NULL;
    if (!path || !g_mkdtemp(path)) {
        set_error_from_errno(error, "cannot make a scratch folder in %s", folder);
        return NULL;
    }
    Scratch *scratch = g_new(Scratch, 1);
    scratch->path = g_steal_pointer(&path);
    return scratch;
}

void scratch_free(Scratch *scratch)
{
    file_remove_tree(scratch->path);
    g_free(scratch->path);
    g_free(scratch);
}

char *scratch_path(const Scratch *scratch, const char *name)
{
    return g_build_filename(scratch->path, name, NULL);
}
