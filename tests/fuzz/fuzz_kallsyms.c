#include "base/file.h"
#include "symbols/kernel/kallsyms.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FD int fd = memfd_create("input", MFD_CLOEXEC);
    file_write_all(fd, data, size, "input", NULL);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Kallsyms) symbols = kallsyms_open(path, NULL);
    const char *owner;
    kallsyms_find(symbols, kallsyms_address_of(symbols, "_text") + size, &owner);
    return 0;
}
