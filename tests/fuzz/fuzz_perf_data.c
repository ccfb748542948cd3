#include "formats/perf_data/perf_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) content = g_bytes_new(data, size);
    Source source = {.name = "input", .bytes = content};
    if (!perf_file_recognises(&source))
        return 0;
    g_autoptr(GError) error = NULL;
    g_autoptr(Profile) profile = format_read(&source, &error);
    g_assert((profile == NULL) == (error != NULL));
    for (size_t i = 0; profile && i < profile->samples->len; i++)
        g_assert(profile_sample(profile, i)->metric < profile->metrics->len);
    return 0;
}
