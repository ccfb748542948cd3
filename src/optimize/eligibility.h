/* Whether BOLT can make a file faster, judged from the file alone. */
#pragma once

#include "symbols/elf_file.h"

typedef enum {
    ELIGIBLE,
    INELIGIBLE_NOT_A_PROGRAM,
    INELIGIBLE_MACHINE,
    INELIGIBLE_GO,
    INELIGIBLE_OPTIMIZED,
    INELIGIBLE_STRIPPED,
    INELIGIBLE_NO_RELOCATIONS,
    INELIGIBLE_NO_UNWIND_INDEX,
} Eligibility;

Eligibility eligibility_of(const ElfFile *file);

/* A file that is not ELF is INELIGIBLE_NOT_A_PROGRAM; one that cannot be read is an error. */
bool eligibility_of_path(const char *path, Eligibility *eligibility, GError **error);

/* The cause and the remedy, as a phrase that starts with "it". */
const char *eligibility_reason(Eligibility eligibility);

typedef struct {
    const char *tool;
    const char *how;
} LinkAdvice;

/* How to link an eligible file with each build tool, up to a zeroed entry; NULL if no way helps. */
const LinkAdvice *eligibility_advice(Eligibility eligibility);
