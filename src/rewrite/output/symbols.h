/* The symbols and probes of a rewritten file. */
#pragma once

#include "rewrite/elf/section_list.h"
#include "rewrite/output/headers.h"
#include "rewrite/output/new_code.h"

typedef struct {
    size_t *of_old; /* the new index of each of the original's sections; 0 if it is left out */
    size_t code;    /* of the section that holds the new code */
} SectionNumbers;

/* Gives the dynamic symbols in `file`, the original's loaded bytes, their sections' new indexes. */
void symbols_renumber(const ElfImage *image, const SectionNumbers *numbers, GByteArray *file);

/*
 * A copy takes its function's symbols, and the old code gets local ones of the same names. Other
 * parts are NAME.cold. A stripped file gets a table too, so that tools tell the copies apart.
 */
void symbols_list(const NewCode *code, const HeaderPlan *plan, const SectionNumbers *numbers,
                  SymbolList *list);

/* The notes of the original's probes and of their copies; empty if there are none. */
GByteArray *symbols_encode_probes(const NewCode *code);
