/* The input is the pickle, so that mutations are not stopped by zlib's checksum. */
#include "formats/compress.h"
#include "formats/lnt/answers.h"
#include "formats/lnt/lnt.h"
#include "formats/lnt/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) content = deflate_bytes(data, size, FRAMING_ZLIB, 1);
    g_autoptr(LntProfile) lnt = lnt_v1_read(content, NULL);
    if (!lnt)
        return 0;
    g_autoptr(GString) out = g_string_new(NULL);
    lnt_print_functions(lnt, true, out);
    profile_free(lnt_to_profile(lnt, NULL));
    g_autoptr(GBytes) upgraded = lnt_v2_write(lnt, NULL, NULL);
    g_autoptr(LntProfile) again = upgraded ? lnt_v2_read(upgraded, NULL) : NULL;
    g_assert(!upgraded || (again && lnt_load_all_code(again, NULL)));
    return 0;
}
