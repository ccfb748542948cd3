/* Where a file says that it holds addresses. */
#pragma once

#include "rewrite/elf/image.h"

typedef struct {
    uint64_t slot;         /* what the loader writes to */
    uint64_t addend_field; /* where the file holds the addend: the slot itself, if it is packed */
    uint64_t addend;
    uint32_t type;
    uint32_t symbol;
} Relocation;

/* Whether the addend alone is an address in this file. */
static inline bool relocation_is_pointer(const Relocation *relocation)
{
    return relocation->type == R_X86_64_RELATIVE || relocation->type == R_X86_64_IRELATIVE;
}

/* What the loader applies, by slot. A refusal is a phrase that starts with "it" or "its". */
GArray *relocations_read(const ElfImage *image, GError **error);
const Relocation *relocations_find(const GArray *relocations, uint64_t slot);

/* Adds the places of the absolute addresses that `--emit-relocs` has listed, if it was used. */
void relocations_find_absolute(const ElfImage *image, AddressSet *fields);

/* Entry `index` of .dynsym; false if there is none. */
bool dynamic_symbol_read(const ElfImage *image, uint64_t index, Elf64_Sym *symbol);
