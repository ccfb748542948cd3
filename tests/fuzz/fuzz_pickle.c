#include "formats/lnt/pickle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) content = g_bytes_new(data, size);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(256);
    g_autoptr(Pickle) pickle = pickle_parse(content, strings, NULL);
    g_assert(!pickle || pickle->is_cut || pickle->stack->len > 0);
    return 0;
}
