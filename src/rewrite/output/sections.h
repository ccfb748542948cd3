/* The section table of a rewritten file, and the sections that are not loaded. */
#pragma once

#include "rewrite/output/symbols.h"
#include "rewrite/output/unwind_tables.h"

#define NEW_CODE_SECTION ".text.moved"

typedef struct {
    const NewCode *code;
    const HeaderPlan *plan;
    const GArray *segments; /* of Elf64_Phdr: the new ones */
    UnwindTables tables;
    Span origin;
} LoadedParts;

/* Numbers the loaded sections. `indexes` has room for one for each of the original's sections. */
SectionNumbers sections_number(const ElfImage *image, size_t *indexes);

/* Appends to `file`, which holds what is loaded. Without `runs`, it gets no debug info. */
void sections_write(const LoadedParts *loaded, const SectionNumbers *numbers, const GArray *runs,
                    GByteArray *file);
