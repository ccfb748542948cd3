#include "formats/compress.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <zlib.h>

enum {
    STEP = 1 << 18, /* both libraries count in 32 bits, so they are fed in steps */
    GZIP_WINDOW = MAX_WBITS + 16,
    ANY_WINDOW = MAX_WBITS + 32,
    MEMORY_LEVEL = 8,
    BZIP2_LEVEL = 9,
};

static bool has_gzip_magic(const uint8_t *data, size_t size)
{
    return size >= 2 && data[0] == 0x1f && data[1] == 0x8b;
}

bool is_gzip(GBytes *content)
{
    return has_gzip_magic(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}

/* Both libraries give 0 for success, and fail only for lack of memory, where GLib aborts too. */
static void check_start(int status)
{
    g_assert(status == 0);
}

/* Lengthens `out` by one step, and returns the new room. */
static void *add_room(GString *out)
{
    g_string_set_size(out, out->len + STEP);
    return out->str + out->len - STEP;
}

static bool within_limit(const GString *out, size_t limit, GError **error)
{
    return out->len <= limit ||
           fail(error, ERROR_LIMIT, "it decompresses to more than the limit of %zu MiB",
                limit >> 20);
}

GBytes *deflate_bytes(const void *data, size_t size, Framing framing, int level)
{
    z_stream stream = {.next_in = data};
    int window = framing == FRAMING_GZIP ? GZIP_WINDOW : MAX_WBITS;
    check_start(deflateInit2(&stream, level, Z_DEFLATED, window, MEMORY_LEVEL, Z_DEFAULT_STRATEGY));
    GString *out = g_string_new(NULL);
    for (int status = Z_OK; status != Z_STREAM_END;) {
        size_t left = size - stream.total_in;
        stream.avail_in = MIN(left, STEP);
        stream.next_out = add_room(out);
        stream.avail_out = STEP;
        status = deflate(&stream, left <= STEP ? Z_FINISH : Z_NO_FLUSH);
        g_string_truncate(out, out->len - stream.avail_out);
    }
    deflateEnd(&stream);
    return g_string_free_to_bytes(out);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(z_stream, inflateEnd)

GBytes *inflate_bytes(GBytes *content, size_t limit, bool *is_cut, GError **error)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(content, &size);
    g_auto(z_stream) stream = {.next_in = data};
    check_start(inflateInit2(&stream, ANY_WINDOW));
    g_autoptr(GString) out = g_string_new(NULL);
    int status = Z_OK;
    for (size_t position = 0; status == Z_OK;) {
        stream.avail_in = MIN(size - position, STEP);
        stream.next_out = add_room(out);
        stream.avail_out = STEP;
        status = inflate(&stream, Z_NO_FLUSH);
        position = stream.next_in - data;
        g_string_truncate(out, out->len - stream.avail_out);
        if (!within_limit(out, limit, error))
            return NULL;
        /* A gzip file may be several members, one after another. */
        if (status == Z_STREAM_END && has_gzip_magic(stream.next_in, size - position))
            status = inflateReset(&stream);
    }
    if (status != Z_STREAM_END && status != Z_BUF_ERROR) {
        set_error(error, ERROR_CORRUPT, "corrupt compressed data before offset %td: %s",
                  stream.next_in - data, stream.msg ? stream.msg : zError(status));
        return NULL;
    }
    *is_cut = status == Z_BUF_ERROR;
    return g_string_free_to_bytes(g_steal_pointer(&out));
}

size_t inflate_start(GBytes *content, void *buffer, size_t size)
{
    g_auto(z_stream) stream = {
        .next_in = g_bytes_get_data(content, NULL),
        .avail_in = MIN(g_bytes_get_size(content), STEP),
        .next_out = buffer,
        .avail_out = size,
    };
    if (inflateInit2(&stream, ANY_WINDOW) == Z_OK)
        inflate(&stream, Z_SYNC_FLUSH);
    return stream.total_out;
}

GBytes *bzip2_compress(const void *data, size_t size)
{
    bz_stream stream = {.next_in = (char *)data};
    check_start(BZ2_bzCompressInit(&stream, BZIP2_LEVEL, 0, 0));
    GString *out = g_string_new(NULL);
    for (int status = BZ_OK; status != BZ_STREAM_END;) {
        size_t left = size - (stream.next_in - (const char *)data);
        stream.avail_in = MIN(left, STEP);
        stream.next_out = add_room(out);
        stream.avail_out = STEP;
        status = BZ2_bzCompress(&stream, left <= STEP ? BZ_FINISH : BZ_RUN);
        g_string_truncate(out, out->len - stream.avail_out);
    }
    BZ2_bzCompressEnd(&stream);
    return g_string_free_to_bytes(out);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(bz_stream, BZ2_bzDecompressEnd)

GBytes *bzip2_decompress(const void *data, size_t size, size_t limit, GError **error)
{
    g_auto(bz_stream) stream = {.next_in = (char *)data};
    check_start(BZ2_bzDecompressInit(&stream, 0, 0));
    g_autoptr(GString) out = g_string_new(NULL);
    for (int status = BZ_OK; status != BZ_STREAM_END;) {
        size_t left = size - (stream.next_in - (const char *)data);
        stream.avail_in = MIN(left, STEP);
        stream.next_out = add_room(out);
        stream.avail_out = STEP;
        status = BZ2_bzDecompress(&stream);
        g_string_truncate(out, out->len - stream.avail_out);
        if (!within_limit(out, limit, error))
            return NULL;
        bool is_starved = status == BZ_OK && left == 0 && stream.avail_out == STEP;
        if (status < 0 || is_starved) {
            set_error(error, ERROR_CORRUPT, "its bzip2 data is %s",
                      is_starved ? "cut short" : "corrupt");
            return NULL;
        }
    }
    return g_string_free_to_bytes(g_steal_pointer(&out));
}
