#include "store/history/packing.h"

enum { PACKING_VERSION = 1, COMPRESSION_LEVEL = 1, MAX_UNPACKED_SIZE = 1 << 30 };

GString *pack_begin(void)
{
    return g_string_append_c(g_string_new(NULL), PACKING_VERSION);
}

GBytes *pack_end(GString *fields)
{
    size_t capacity = ZSTD_compressBound(fields->len);
    void *packed = g_malloc(capacity);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    /* Neither database checks its pages by default, and a changed bit would be a wrong number. */
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, packed, capacity, fields->str, fields->len);
    ZSTD_freeCCtx(context);
    g_string_free(fields, TRUE);
    return g_bytes_new_take(packed, ZSTD_isError(size) ? 0 : size);
}

void *unpack(ZSTD_DCtx *context, const void *packed, size_t size, Cursor *fields, GError **error)
{
    /* An unknown size and an error are both larger than the limit. */
    uint64_t expected = ZSTD_getFrameContentSize(packed, size);
    if (expected > 0 && expected <= MAX_UNPACKED_SIZE) {
        g_autofree void *memory = g_malloc(expected);
        size_t got = context ? ZSTD_decompressDCtx(context, memory, expected, packed, size)
                             : ZSTD_decompress(memory, expected, packed, size);
        *fields = cursor_over(memory, expected);
        if (got == expected && cursor_u8(fields) == PACKING_VERSION)
            return g_steal_pointer(&memory);
    }
    fail_damaged(error);
    return NULL;
}
