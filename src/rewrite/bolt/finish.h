/* What BOLT's own output still needs. */
#pragma once

#include "symbols/elf_file.h"

/* Refuses a file that is less hardened than its original, and gives it a build id of its own. */
bool bolt_finish(const ElfFile *original, const char *path, GError **error);
