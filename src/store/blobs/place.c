#include "store/blobs/place.h"

#include "base/file.h"

bool blob_source_read(const BlobSource *source, uint64_t offset, void *into, size_t size,
                      GError **error)
{
    if (source->bytes) {
        memcpy(into, source->bytes + offset, size);
        return true;
    }
    ssize_t got = TEMP_FAILURE_RETRY(pread(source->fd, into, size, (off_t)offset));
    if (got < 0)
        return fail_errno(error, "cannot read %s", source->name);
    return (size_t)got == size ||
           fail(error, ERROR_FAILED, "%s changed while it was being stored", source->name);
}

bool blob_source_drain(const BlobSource *source, const BlobSink *sink, GError **error)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree uint8_t *chunk = g_malloc(BLOB_CHUNK_SIZE);
    for (uint64_t offset = 0; offset < source->size; offset += BLOB_CHUNK_SIZE) {
        size_t size = MIN(BLOB_CHUNK_SIZE, source->size - offset);
        if (!blob_source_read(source, offset, chunk, size, error) ||
            !sink->write(sink->data, chunk, size, error))
            return false;
        g_checksum_update(checksum, chunk, (gssize)size);
    }
    return g_str_equal(g_checksum_get_string(checksum), source->hash) ||
           fail(error, ERROR_FAILED, "%s changed while it was being stored", source->name);
}

bool blob_write_to_file(void *file, const void *bytes, size_t size, GError **error)
{
    const AtomicFile *atomic = file;
    return file_write_all(atomic->fd, bytes, size, atomic->path, error);
}
