#include "formats/text_file.h"

#include "base/lines.h"
#include "formats/compress.h"

#define MAX_DECOMPRESSED_BYTES (UINT64_C(2) << 30)

static bool starts_with(GBytes *content, const char *mark)
{
    return g_bytes_get_size(content) >= strlen(mark) &&
           memcmp(g_bytes_get_data(content, NULL), mark, strlen(mark)) == 0;
}

/* PowerShell's `>` writes UTF-16. */
static GBytes *as_utf8(GBytes *content, GError **error)
{
    size_t size;
    const char *data = g_bytes_get_data(content, &size);
    size_t mark_size = lines_mark_size(data, size);
    if (!starts_with(content, "\xff\xfe") && !starts_with(content, "\xfe\xff"))
        return g_bytes_new_from_bytes(content, mark_size, size - mark_size);
    size_t unused;
    char *text = g_convert(data, (gssize)size, "UTF-8", "UTF-16", &unused, &size, error);
    return text ? g_bytes_new_take(text, size) : NULL;
}

GBytes *text_file_decode(GBytes *content, bool *is_cut, GError **error)
{
    g_autoptr(GBytes) plain = is_gzip(content)
                                  ? inflate_bytes(content, MAX_DECOMPRESSED_BYTES, is_cut, error)
                                  : g_bytes_ref(content);
    return plain ? as_utf8(plain, error) : NULL;
}

static GBytes *plain_start(GBytes *content)
{
    if (!is_gzip(content))
        return g_bytes_new_from_bytes(content, 0,
                                      MIN(g_bytes_get_size(content), TEXT_FILE_START_BYTES));
    char *start = g_malloc(TEXT_FILE_START_BYTES);
    return g_bytes_new_take(start, inflate_start(content, start, TEXT_FILE_START_BYTES));
}

char *text_file_start(GBytes *content)
{
    g_autoptr(GBytes) start = content ? plain_start(content) : NULL;
    g_autoptr(GBytes) text = start ? as_utf8(start, NULL) : NULL;
    size_t size = 0;
    const char *data = text ? g_bytes_get_data(text, &size) : NULL;
    return size > 0 && !memchr(data, '\0', size) ? g_strndup(data, size) : NULL;
}
