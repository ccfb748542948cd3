/* The layout is that of DWARF 5, section 6.2.4. */
#include "symbols/dwarf/file_checksum.h"

#include "base/cursor.h"

#include <dwarf.h>
#include <gelf.h>
#include <glib.h>

enum { CHECKSUM_SIZE = 16, FIRST_VERSION_WITH_CHECKSUMS = 5 };

#define LENGTH_OF_64_BIT_FORMAT 0xffffffff

/* libdw has decompressed the section in place. */
static Cursor line_section(Elf *elf)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            g_strcmp0(elf_strptr(elf, names, header.sh_name), ".debug_line") != 0)
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (!data || !data->d_buf)
            break;
        Cursor cursor = cursor_over(data->d_buf, data->d_size);
        bool is_big_endian = elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB;
        cursor.swap = is_big_endian != (G_BYTE_ORDER == G_BIG_ENDIAN);
        return cursor;
    }
    return cursor_over("", 0);
}

/* The value's bytes; NULL for a form that compilers do not use here. */
static const uint8_t *take_value(Cursor *table, uint64_t form, size_t offset_size)
{
    switch (form) {
    case DW_FORM_string:
        return (const uint8_t *)cursor_string(table);
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        return cursor_take(table, offset_size);
    case DW_FORM_udata:
        cursor_varint(table);
        return cursor_take(table, 0);
    case DW_FORM_data1:
        return cursor_take(table, sizeof(uint8_t));
    case DW_FORM_data2:
        return cursor_take(table, sizeof(uint16_t));
    case DW_FORM_data16:
        return cursor_take(table, CHECKSUM_SIZE);
    default:
        return NULL;
    }
}

/* Reads a list of directories or of files, as far as the checksum of the entry `wanted`. */
static const uint8_t *read_entries(Cursor *table, size_t offset_size, uint64_t wanted)
{
    uint8_t field_count = cursor_u8(table);
    Cursor first_field = *table;
    for (unsigned i = 0; i < 2U * field_count; i++)
        cursor_varint(table);
    uint64_t count = cursor_varint(table);
    for (uint64_t entry = 0; entry < count && field_count > 0 && !table->failed; entry++) {
        Cursor fields = first_field;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = cursor_varint(&fields);
            uint64_t form = cursor_varint(&fields);
            const uint8_t *value = take_value(table, form, offset_size);
            table->failed |= !value;
            if (!table->failed && entry == wanted && content == DW_LNCT_MD5 &&
                form == DW_FORM_data16)
                return value;
        }
    }
    return NULL;
}

bool unit_file_md5(Dwarf_Die *unit, size_t index, uint8_t *md5)
{
    /* Two sizes of addresses before the header's length; five bytes about lines after it. */
    enum { ADDRESS_FIELDS = 2, LINE_FIELDS = 5 };
    Dwarf_Attribute attribute;
    Dwarf_Word start;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &start) != 0)
        return false;
    Cursor table = line_section(dwarf_getelf(dwarf_cu_getdwarf(unit->cu)));
    cursor_seek(&table, start);
    size_t offset_size = sizeof(uint32_t);
    if (cursor_u32(&table) == LENGTH_OF_64_BIT_FORMAT) {
        offset_size = sizeof(uint64_t);
        cursor_skip(&table, offset_size);
    }
    if (cursor_u16(&table) < FIRST_VERSION_WITH_CHECKSUMS)
        return false;
    cursor_skip(&table, ADDRESS_FIELDS + offset_size + LINE_FIELDS);
    uint8_t opcode_base = cursor_u8(&table);
    cursor_skip(&table, opcode_base - 1U);
    read_entries(&table, offset_size, UINT64_MAX);
    const uint8_t *found = read_entries(&table, offset_size, index);
    /* An assembler fills in zeros where only some files have one. */
    if (!found || memcmp(found, (const uint8_t[CHECKSUM_SIZE]){0}, CHECKSUM_SIZE) == 0)
        return false;
    memcpy(md5, found, CHECKSUM_SIZE);
    return true;
}
