/* Whatever is read must also survive being written and read again. */
#include "formats/pprof/pprof.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) content = g_bytes_new(data, size);
    g_autoptr(Profile) profile = pprof_decode(content, NULL, NULL);
    if (!profile)
        return 0;
    g_autoptr(GBytes) encoded = pprof_encode(profile);
    g_autoptr(Profile) again = pprof_decode(encoded, NULL, NULL);
    g_assert(again && again->samples->len == profile->samples->len);
    return 0;
}
