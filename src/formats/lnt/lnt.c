#include "formats/lnt/lnt.h"

#include "base/file.h"
#include "formats/compress.h"
#include "formats/lnt/pickle.h"

#include <sys/stat.h>

enum { SNIFFED_BYTES = 4096, RANDOM_NAME_LENGTH = 16 };

static bool starts_with(GBytes *content, const char *signature, size_t size)
{
    return g_bytes_get_size(content) >= size &&
           memcmp(g_bytes_get_data(content, NULL), signature, size) == 0;
}

static unsigned version_of(GBytes *content)
{
    if (starts_with(content, "\x78\x9c", 2))
        return 1;
    return starts_with(content, "\x02", 1) ? 2 : 0;
}

/* Skips what is not base64, such as line breaks and quotes. */
static GBytes *decode_rendered(GBytes *content, size_t limit)
{
    size_t size = MIN(g_bytes_get_size(content), limit);
    guchar *decoded = g_malloc(size / 4 * 3 + 3);
    int state = 0;
    unsigned pending = 0;
    size = g_base64_decode_step(g_bytes_get_data(content, NULL), size, decoded, &state, &pending);
    return g_bytes_new_take(decoded, size);
}

/* Any text decodes to something, so this looks further than the signature. */
static bool is_rendered(GBytes *content)
{
    g_autoptr(GBytes) start = decode_rendered(content, SNIFFED_BYTES);
    uint8_t first;
    if (version_of(start) == 1)
        return inflate_start(start, &first, 1) == 1 &&
               (first == OP_PROTO || first == OP_MARK || first == OP_EMPTY_DICT);
    return starts_with(start, "\x02\x00", 2);
}

bool lnt_recognise(GBytes *content)
{
    return version_of(content) != 0 || is_rendered(content);
}

LntProfile *lnt_read(GBytes *content, GError **error)
{
    if (!lnt_recognise(content)) {
        set_error(error, ERROR_UNSUPPORTED,
                  "it is not an LNT profile, a rendered one or perf.data");
        return NULL;
    }
    bool was_rendered = version_of(content) == 0;
    g_autoptr(GBytes) stored =
        was_rendered ? decode_rendered(content, SIZE_MAX) : g_bytes_ref(content);
    LntProfile *profile = (version_of(stored) == 1 ? lnt_v1_read : lnt_v2_read)(stored, error);
    if (profile) {
        profile->stored = g_steal_pointer(&stored);
        profile->was_rendered = was_rendered;
    }
    return profile;
}

bool lnt_load_all_code(LntProfile *profile, GError **error)
{
    for (size_t i = 0; i < profile->functions->len; i++) {
        if (!lnt_load_code(profile, profile->functions->pdata[i], error))
            return false;
    }
    return true;
}

GBytes *lnt_serialise(LntProfile *profile, unsigned version, const Monitor *monitor, GError **error)
{
    if (profile->stored && version == profile->version)
        return g_bytes_ref(profile->stored);
    if (!lnt_load_all_code(profile, error))
        return NULL;
    return version == 1 ? lnt_v1_write(profile) : lnt_v2_write(profile, monitor, error);
}

char *lnt_save_in_directory(GBytes *content, const char *directory, const char *prefix,
                            GError **error)
{
    if (g_mkdir_with_parents(directory, ACCESSPERMS) < 0) {
        set_error_from_errno(error, "cannot create %s", directory);
        return NULL;
    }
    g_autofree char *uuid = g_uuid_string_random();
    g_autofree char *random = g_compute_checksum_for_string(G_CHECKSUM_SHA256, uuid, -1);
    g_autofree char *name = g_strdup_printf("%s%.*s.lntprof", prefix, RANDOM_NAME_LENGTH, random);
    g_autofree char *path = g_build_filename(directory, name, NULL);
    if (!file_write(path, g_bytes_get_data(content, NULL), g_bytes_get_size(content), DEFFILEMODE,
                    error))
        return NULL;
    return g_steal_pointer(&name);
}
