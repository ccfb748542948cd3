#include "rewrite/elf/relocations.h"

#include "base/order.h"

/* glibc has named these only since 2.36. */
enum { TAG_RELRSZ = 35, TAG_RELR = 36, TAG_ANDROID_RELA = 0x60000011 };

static Cursor open_table(const ElfImage *image, int64_t address_tag, int64_t size_tag)
{
    uint64_t size = image_dynamic_value(image, size_tag);
    if (size == 0)
        return cursor_over(NULL, 0);
    Cursor cursor = image_cursor(image, image_dynamic_value(image, address_tag));
    return cursor_slice(&cursor, size);
}

static bool read_explicit(const ElfImage *image, Cursor table, GArray *relocations)
{
    while (cursor_left(&table) > 0) {
        uint64_t address = image_address_of(image, &table);
        Elf64_Rela entry;
        cursor_copy(&table, &entry, sizeof entry);
        Relocation relocation = {
            .slot = entry.r_offset,
            .addend_field = address + offsetof(Elf64_Rela, r_addend),
            .addend = (uint64_t)entry.r_addend,
            .type = ELF64_R_TYPE(entry.r_info),
            .symbol = ELF64_R_SYM(entry.r_info),
        };
        if (relocation.type != R_X86_64_NONE)
            g_array_append_val(relocations, relocation);
    }
    return !table.failed;
}

static bool add_packed(const ElfImage *image, uint64_t slot, GArray *relocations)
{
    Relocation relocation = {slot, slot, image_u64(image, slot), R_X86_64_RELATIVE};
    g_array_append_val(relocations, relocation);
    return image_bytes(image, slot, 8) && relocations->len <= image->size / 8;
}

/* An even entry is an address, and an odd one a bitmap of the 63 words that follow. */
static bool read_packed(const ElfImage *image, Cursor table, GArray *relocations)
{
    uint64_t next = 0;
    while (cursor_left(&table) > 0) {
        uint64_t entry = cursor_u64(&table);
        if (entry % 2 == 0) {
            next = entry + 8;
            table.failed |= !add_packed(image, entry, relocations);
            continue;
        }
        for (unsigned bit = 1; bit < 64; bit++, next += 8) {
            if (entry >> bit & 1)
                table.failed |= !add_packed(image, next, relocations);
        }
    }
    return !table.failed;
}

DEFINE_ASCENDING(by_slot, Relocation, slot)

GArray *relocations_read(const ElfImage *image, GError **error)
{
    if (image_dynamic_field(image, DT_REL) || image_dynamic_field(image, TAG_ANDROID_RELA)) {
        set_error(error, ERROR_UNSUPPORTED, "its relocations are in a form that is not supported");
        return NULL;
    }
    g_autoptr(GArray) relocations = g_array_new(FALSE, FALSE, sizeof(Relocation));
    if (!read_explicit(image, open_table(image, DT_RELA, DT_RELASZ), relocations) ||
        !read_explicit(image, open_table(image, DT_JMPREL, DT_PLTRELSZ), relocations) ||
        !read_packed(image, open_table(image, TAG_RELR, TAG_RELRSZ), relocations)) {
        set_error(error, ERROR_CORRUPT, "its relocations are damaged");
        return NULL;
    }
    g_array_sort(relocations, by_slot);
    return g_steal_pointer(&relocations);
}

const Relocation *relocations_find(const GArray *relocations, uint64_t slot)
{
    const Relocation *all = (const Relocation *)relocations->data;
    size_t before = COUNT_LEADING(i, relocations->len, all[i].slot < slot);
    return before < relocations->len && all[before].slot == slot ? &all[before] : NULL;
}

void relocations_find_absolute(const ElfImage *image, AddressSet *fields)
{
    for (size_t i = 0; i < image->header.e_shnum; i++) {
        const Elf64_Shdr *header = &image->sections[i].header;
        if (header->sh_type != SHT_RELA || (header->sh_flags & SHF_ALLOC) ||
            header->sh_info >= image->header.e_shnum ||
            !(image->sections[header->sh_info].header.sh_flags & SHF_ALLOC))
            continue;
        Cursor table = image_section_cursor(image, &image->sections[i]);
        while (cursor_left(&table) >= sizeof(Elf64_Rela)) {
            Elf64_Rela entry;
            cursor_copy(&table, &entry, sizeof entry);
            uint32_t type = ELF64_R_TYPE(entry.r_info);
            if (type == R_X86_64_64 || type == R_X86_64_32 || type == R_X86_64_32S)
                address_set_add(fields, entry.r_offset);
        }
    }
}

bool dynamic_symbol_read(const ElfImage *image, uint64_t index, Elf64_Sym *symbol)
{
    Cursor table = image_section_cursor(image, image_section_of_type(image, SHT_DYNSYM));
    cursor_take_array(&table, index, sizeof *symbol);
    return cursor_symbol(&table, symbol);
}
