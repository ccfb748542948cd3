/* The ELF file around an outline's code. */
#pragma once

#include "rewrite/elf/section_list.h"

enum { OUTLINE_CODE = 0x401000, OUTLINE_CODE_SECTION = 1, OUTLINE_TABLES_SECTION = 2 };

static inline uint64_t outline_tables_address(const GByteArray *code)
{
    return align_up(OUTLINE_CODE + code->len, PAGE_BYTES);
}

/* `tables` holds 64-bit addresses of code. */
GBytes *outline_file_write(const GByteArray *code, const GByteArray *tables, SymbolList *symbols);
