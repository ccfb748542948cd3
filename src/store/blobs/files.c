/* Blobs as files: blobs/HASH in a local store's folder. */
#include "store/blobs/place.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

typedef struct {
    BlobPlace place;
    char *directory;
} BlobFiles;

static char *blob_path(const BlobPlace *place, const char *hash)
{
    return g_build_filename(((const BlobFiles *)place)->directory, hash, NULL);
}

static bool make_directory(const char *directory, GError **error)
{
    if (mkdir(directory, 0700) < 0)
        return errno == EEXIST || fail_errno(error, "cannot make %s", directory);
    g_autofree char *parent = g_path_get_dirname(directory);
    AUTO_FD int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || fail_errno(error, "cannot write %s", parent);
}

/* A file that is there already is written again, which mends a damaged one. */
static bool files_put(BlobPlace *place, const BlobSource *source, GError **error)
{
    if (!make_directory(((BlobFiles *)place)->directory, error))
        return false;
    g_autofree char *path = blob_path(place, source->hash);
    g_autoptr(AtomicFile) file = atomic_file_open(path, 0600, error);
    return file && blob_source_drain(source, &(BlobSink){blob_write_to_file, file}, error) &&
           atomic_file_commit(file, error);
}

static bool files_get(BlobPlace *place, const char *hash, const BlobSink *sink, GError **error)
{
    g_autofree char *path = blob_path(place, hash);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    g_autofree uint8_t *chunk = g_malloc(BLOB_CHUNK_SIZE);
    for (;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, BLOB_CHUNK_SIZE));
        if (got <= 0)
            return got == 0 || fail_errno(error, "cannot read %s", path);
        if (!sink->write(sink->data, chunk, got, error))
            return false;
    }
}

static bool files_remove(BlobPlace *place, const char *hash, GError **error)
{
    g_autofree char *path = blob_path(place, hash);
    return unlink(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
}

static void files_free(BlobPlace *place)
{
    g_free(((BlobFiles *)place)->directory);
    g_free(place);
}

BlobPlace *blob_files_new(const char *directory)
{
    BlobFiles *files = g_new(BlobFiles, 1);
    files->place = (BlobPlace){files_put, files_get, files_remove, files_free};
    files->directory = g_build_filename(directory, "blobs", NULL);
    return &files->place;
}
