/* The functions of a stripped file, from the extents that .eh_frame gives. */
#include "symbols/elf/elf_symbols.h"

#include "base/cursor.h"
#include "base/id_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>

/* What compilers write. Of the letters that have data, R comes last, and so does its byte. */
static bool has_usual_encoding(const Dwarf_CIE *cie)
{
    return strchr(cie->augmentation, 'R') && cie->augmentation_data_size > 0 &&
           cie->augmentation_data[cie->augmentation_data_size - 1] ==
               (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
}

static void add_function(GArray *symbols, Cursor entry, uint64_t entry_address,
                         GStringChunk *strings)
{
    ElfSymbol symbol = {.binding = STB_LOCAL, .type = STT_FUNC};
    symbol.address = entry_address + (int32_t)cursor_u32(&entry);
    symbol.size = cursor_u32(&entry);
    if (entry.failed || symbol.size == 0)
        return;
    char name[sizeof "0x" + 2 * sizeof symbol.address];
    g_snprintf(name, sizeof name, "0x%" PRIx64, symbol.address);
    symbol.name = g_string_chunk_insert(strings, name);
    g_array_append_val(symbols, symbol);
}

GArray *elf_symbols_of_unwind_entries(const ElfFile *file, GStringChunk *strings)
{
    GArray *symbols = g_array_new(FALSE, FALSE, sizeof(ElfSymbol));
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(elf_file_section(file, ".eh_frame", &header), NULL);
    if (!data || !data->d_buf)
        return symbols;
    const unsigned char *ident = elf_file_header(file)->e_ident;
    bool swap = (ident[EI_DATA] == ELFDATA2MSB) != (G_BYTE_ORDER == G_BIG_ENDIAN);
    g_auto(IdTable) usual_cies = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            if (has_usual_encoding(&entry.cie))
                id_table_intern(&usual_cies, at, 0, 0);
        } else if (id_table_find(&usual_cies, entry.fde.CIE_pointer, 0) != ID_NONE) {
            Cursor fields = {entry.fde.start, entry.fde.end - entry.fde.start, .swap = swap};
            uint64_t address = header.sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf);
            add_function(symbols, fields, address, strings);
        }
    }
    elf_symbols_sort(symbols);
    return symbols;
}
