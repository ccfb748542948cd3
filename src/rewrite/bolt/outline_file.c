#include "rewrite/bolt/outline_file.h"

static Elf64_Phdr append_segment(SectionList *sections, GByteArray *file, const char *name,
                                 uint64_t address, bool is_code, const GByteArray *content)
{
    pad_to_multiple(file, PAGE_BYTES);
    Elf64_Phdr segment = {
        .p_type = PT_LOAD,
        .p_flags = PF_R | (is_code ? PF_X : 0),
        .p_offset = file->len,
        .p_vaddr = address,
        .p_paddr = address,
        .p_filesz = content->len,
        .p_memsz = content->len,
        .p_align = PAGE_BYTES,
    };
    Elf64_Shdr header = {
        .sh_type = SHT_PROGBITS,
        .sh_flags = SHF_ALLOC | (is_code ? SHF_EXECINSTR : 0),
        .sh_addr = address,
        .sh_addralign = 16,
    };
    section_list_append(sections, file, name, header, content->data, content->len);
    return segment;
}

static void append_relocations(SectionList *sections, GByteArray *file, const char *name,
                               size_t section, size_t symbols, const GArray *relocations)
{
    Elf64_Shdr header = {
        .sh_type = SHT_RELA,
        .sh_flags = SHF_INFO_LINK,
        .sh_link = symbols,
        .sh_info = section,
        .sh_addralign = 8,
        .sh_entsize = sizeof(Elf64_Rela),
    };
    section_list_append(sections, file, name, header, relocations->data,
                        relocations->len * sizeof(Elf64_Rela));
}

/* BOLT orders functions only in a file with relocations, and finds the ends of tables by them. */
static void add_relocations(SectionList *sections, GByteArray *file, size_t symbols,
                            size_t code_symbol, uint64_t address, const GByteArray *tables)
{
    g_autoptr(GArray) relocations = g_array_new(FALSE, FALSE, sizeof(Elf64_Rela));
    Elf64_Rela nothing = {OUTLINE_CODE, ELF64_R_INFO(0, R_X86_64_NONE)};
    g_array_append_val(relocations, nothing);
    append_relocations(sections, file, ".rela.text", OUTLINE_CODE_SECTION, symbols, relocations);

    g_array_set_size(relocations, 0);
    for (size_t offset = 0; offset < tables->len; offset += sizeof(uint64_t)) {
        int64_t target;
        memcpy(&target, tables->data + offset, sizeof target);
        Elf64_Rela slot = {address + offset, ELF64_R_INFO(code_symbol, R_X86_64_64),
                           target - OUTLINE_CODE};
        if (target)
            g_array_append_val(relocations, slot);
    }
    append_relocations(sections, file, ".rela.rodata", OUTLINE_TABLES_SECTION, symbols,
                       relocations);
}

GBytes *outline_file_write(const GByteArray *code, const GByteArray *tables, SymbolList *symbols)
{
    Elf64_Phdr segments[2];
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_entry = OUTLINE_CODE,
        .e_phoff = sizeof header,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof *segments,
        .e_phnum = G_N_ELEMENTS(segments),
    };
    GByteArray *file = g_byte_array_new();
    put_bytes(file, &header, sizeof header);
    g_auto(SectionList) sections = section_list_new();
    uint64_t tables_address = outline_tables_address(code);
    segments[0] = append_segment(&sections, file, ".text", OUTLINE_CODE, true, code);
    segments[1] = append_segment(&sections, file, ".rodata", tables_address, false, tables);
    memcpy(file->data + sizeof header, segments, sizeof segments);

    size_t code_symbol = symbols->locals->len;
    symbol_list_add(symbols, "",
                    (Elf64_Sym){.st_info = ELF64_ST_INFO(STB_LOCAL, STT_SECTION),
                                .st_shndx = OUTLINE_CODE_SECTION,
                                .st_value = OUTLINE_CODE});
    size_t table = symbol_list_finish(symbols, &sections, file);
    add_relocations(&sections, file, table, code_symbol, tables_address, tables);
    section_list_finish(&sections, file);
    return g_byte_array_free_to_bytes(file);
}
