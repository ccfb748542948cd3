/* Reads an ELF file's code symbols into arrays of ElfSymbol, sorted by address. */
#pragma once

#include "symbols/elf_file.h"

/* Those of a section of type SHT_SYMTAB or SHT_DYNSYM; none for NULL. */
GArray *elf_symbols_read(Elf *elf, uint16_t machine, Elf_Scn *section);

/* One symbol "NAME@plt" for each stub. The names go into `strings`. */
GArray *elf_symbols_of_plt(ElfFile *file, GStringChunk *strings);

/* One symbol for each entry of .eh_frame, named by its address: "0x4f20". */
GArray *elf_symbols_of_unwind_entries(const ElfFile *file, GStringChunk *strings);

/* Stable, so that aliases keep the order of their table. */
void elf_symbols_sort(GArray *array);
