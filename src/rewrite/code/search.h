/* What the searches of code, of data and of a file's own tables share. */
#pragma once

#include "rewrite/code/program.h"

typedef struct {
    Program *program;
    const ElfImage *image;
    bool is_absolute;  /* numbers may be addresses */
    AddressSet starts; /* of functions */
} Search;

/* A function that starts there keeps its address. */
void search_pin(Search *search, uint64_t address);

/* `field` is known to hold the address of the function. */
void search_add_site(Search *search, uint64_t field, uint64_t address, SiteKind kind);

void search_note_address(Search *search, uint64_t address);

/* With a label's address in hand, code can compute any address in the function, so that stays. */
void search_note_label(Search *search, uint64_t address);
