#include "rewrite/elf/section_list.h"

/* Of bytes that are not loaded. A damaged header may ask for any. */
enum { MOST_ALIGNMENT = 64 };

SectionList section_list_new(void)
{
    SectionList list = {g_array_new(FALSE, FALSE, sizeof(Elf64_Shdr)), g_byte_array_new()};
    section_list_add(&list, "", (Elf64_Shdr){0});
    return list;
}

void section_list_clear(SectionList *list)
{
    g_clear_pointer(&list->headers, g_array_unref);
    g_clear_pointer(&list->names, g_byte_array_unref);
}

size_t section_list_add(SectionList *list, const char *name, Elf64_Shdr header)
{
    header.sh_name = list->names->len;
    put_string(list->names, name);
    g_array_append_val(list->headers, header);
    return list->headers->len - 1;
}

size_t section_list_append(SectionList *list, GByteArray *file, const char *name, Elf64_Shdr header,
                           const void *bytes, size_t size)
{
    header.sh_addralign = CLAMP(header.sh_addralign, 1, MOST_ALIGNMENT);
    pad_to_multiple(file, header.sh_addralign);
    header.sh_offset = file->len;
    header.sh_size = size;
    put_bytes(file, bytes, size);
    return section_list_add(list, name, header);
}

void section_list_finish(SectionList *list, GByteArray *file)
{
    Elf64_Shdr names = {.sh_type = SHT_STRTAB, .sh_offset = file->len, .sh_addralign = 1};
    size_t index = section_list_add(list, ".shstrtab", names);
    section_list_header(list, index)->sh_size = list->names->len;
    put_bytes(file, list->names->data, list->names->len);
    pad_to_multiple(file, 8);

    Elf64_Ehdr header;
    memcpy(&header, file->data, sizeof header);
    header.e_shoff = file->len;
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = list->headers->len;
    header.e_shstrndx = index;
    memcpy(file->data, &header, sizeof header);
    put_bytes(file, list->headers->data, list->headers->len * sizeof(Elf64_Shdr));
}

SymbolList symbol_list_new(void)
{
    SymbolList list = {
        .locals = g_array_new(FALSE, FALSE, sizeof(Elf64_Sym)),
        .globals = g_array_new(FALSE, FALSE, sizeof(Elf64_Sym)),
        .names = g_byte_array_new(),
    };
    symbol_list_add(&list, "", (Elf64_Sym){0});
    return list;
}

void symbol_list_clear(SymbolList *list)
{
    g_clear_pointer(&list->locals, g_array_unref);
    g_clear_pointer(&list->globals, g_array_unref);
    g_clear_pointer(&list->names, g_byte_array_unref);
}

void symbol_list_add(SymbolList *list, const char *name, Elf64_Sym symbol)
{
    symbol.st_name = list->names->len;
    put_string(list->names, name);
    g_array_append_val(ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ? list->locals : list->globals,
                       symbol);
}

size_t symbol_list_finish(SymbolList *list, SectionList *sections, GByteArray *file)
{
    Elf64_Shdr header = {
        .sh_type = SHT_SYMTAB,
        .sh_link = sections->headers->len + 1,
        .sh_info = list->locals->len,
        .sh_addralign = 8,
        .sh_entsize = sizeof(Elf64_Sym),
    };
    GArray *all = g_array_append_vals(list->locals, list->globals->data, list->globals->len);
    size_t index = section_list_append(sections, file, ".symtab", header, all->data,
                                       all->len * sizeof(Elf64_Sym));
    section_list_append(sections, file, ".strtab", (Elf64_Shdr){.sh_type = SHT_STRTAB},
                        list->names->data, list->names->len);
    return index;
}
