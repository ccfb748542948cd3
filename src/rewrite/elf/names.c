#include "rewrite/elf/names.h"

#include <inttypes.h>

/* Global symbols follow the local ones, so among aliases a global one wins. */
static void add_table(const ElfImage *image, uint32_t type, GHashTable *names)
{
    const Section *section = image_section_of_type(image, type);
    Cursor table = image_section_cursor(image, section);
    for (Elf64_Sym symbol; section && cursor_symbol(&table, &symbol);) {
        const char *name = image_string(image, section->header.sh_link, symbol.st_name);
        if (symbol_is_function(&symbol) && name && *name)
            g_hash_table_insert(names, GSIZE_TO_POINTER(symbol.st_value), (char *)name);
    }
}

GHashTable *names_read(const ElfImage *image)
{
    GHashTable *names = g_hash_table_new(NULL, NULL);
    add_table(image, SHT_SYMTAB, names);
    add_table(image, SHT_DYNSYM, names);
    return names;
}

char *names_get(GHashTable *names, uint64_t address)
{
    const char *name = g_hash_table_lookup(names, GSIZE_TO_POINTER(address));
    return name ? g_strdup(name) : g_strdup_printf("func_%" PRIx64, address);
}
