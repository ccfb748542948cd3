/* The input is all of memory, repeated, and so both the code and the data. */
#include "lookahead/interpreter.h"

enum { BRANCHES = 64, ADDRESSES = 4 * PAGE_BYTES, CACHE_BYTES = 256 << 10 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool read_page(void *data, uint64_t address, uint8_t *bytes)
{
    size_t size;
    const uint8_t *input = g_bytes_get_data(data, &size);
    for (size_t i = 0; i < PAGE_BYTES && address < ADDRESSES; i++)
        bytes[i] = input[(address + i) % size];
    return address < ADDRESSES;
}

static CodeKind code_kind(G_GNUC_UNUSED void *data, uint64_t address)
{
    return address == 0 ? CODE_STABLE : CODE_CHANGING;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    g_autoptr(GBytes) input = g_bytes_new_static(data, size);
    g_autoptr(CodeCache) cache = code_cache_new(CACHE_BYTES);
    g_autoptr(Interpreter) interpreter = interpreter_new(cache);
    BurstStart start = {.fs_base = 8};
    for (size_t i = 0; i < GENERAL_REGISTERS; i++)
        start.general[i] = 3 * PAGE_BYTES - i;
    TakenBranch branches[BRANCHES];
    interpreter_run(interpreter, &start, &(MemorySource){read_page, code_kind, input}, branches,
                    BRANCHES);
    return 0;
}
