#include "formats/lnt/lnt.h"
#include "formats/lnt/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) content = g_bytes_new(data, size);
    g_autoptr(LntProfile) lnt = lnt_v2_read(content, NULL);
    g_autoptr(Profile) profile = lnt ? lnt_to_profile(lnt, NULL) : NULL;
    if (profile)
        g_bytes_unref(lnt_v1_write(lnt));
    return 0;
}
