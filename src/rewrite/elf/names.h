/* The names of a file's functions, from its symbol tables where it has any. */
#pragma once

#include "rewrite/elf/image.h"

/* The address of each named function, to a name that lives as long as the image. */
GHashTable *names_read(const ElfImage *image);

/* Its name, or one made of its address: "func_4a2b0". */
char *names_get(GHashTable *names, uint64_t address);

static inline bool symbol_is_function(const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE &&
           (type == STT_FUNC || type == STT_GNU_IFUNC);
}
