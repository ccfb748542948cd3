#include "jit_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_jit_file(JIT_PYPY_LOG, data, size);
}
