/* The sections of a file that is being written. */
#pragma once

#include "rewrite/elf/buffer.h"

#include <elf.h>

typedef struct {
    GArray *headers; /* of Elf64_Shdr; the first is the null section */
    GByteArray *names;
} SectionList;

SectionList section_list_new(void);
void section_list_clear(SectionList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SectionList, section_list_clear)

/* Lists a section whose bytes the file has already. Returns its index. */
size_t section_list_add(SectionList *list, const char *name, Elf64_Shdr header);

/* Appends the bytes to `file` too, and sets the header's offset and size. */
size_t section_list_append(SectionList *list, GByteArray *file, const char *name, Elf64_Shdr header,
                           const void *bytes, size_t size);

static inline Elf64_Shdr *section_list_header(const SectionList *list, size_t index)
{
    return &g_array_index(list->headers, Elf64_Shdr, index);
}

/* Appends the names and the table to `file`, and enters them in its ELF header. */
void section_list_finish(SectionList *list, GByteArray *file);

/* A symbol table that is being written. ELF wants the local symbols first. */
typedef struct {
    GArray *locals;
    GArray *globals;
    GByteArray *names;
} SymbolList;

SymbolList symbol_list_new(void);
void symbol_list_clear(SymbolList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SymbolList, symbol_list_clear)

void symbol_list_add(SymbolList *list, const char *name, Elf64_Sym symbol);

/* Appends .symtab and .strtab, and returns the index of the former. */
size_t symbol_list_finish(SymbolList *list, SectionList *sections, GByteArray *file);
