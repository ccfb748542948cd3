/* Names the stubs of the procedure linkage table, which have no symbols, from the relocations. */
#include "base/cursor.h"
#include "base/id_table.h"
#include "symbols/elf/elf_symbols.h"
#include "symbols/elf/symbol_table.h"

enum { X86_STUB_SIZE = 16, X86_SHORT_STUB_SIZE = 8, X86_PUSH = 0x68, X86_BND_PREFIX = 0xf2 };
static const uint8_t ENDBR64[] = {0xf3, 0x0f, 0x1e, 0xfa};
static const uint8_t JUMP_THROUGH_SLOT[] = {0xff, 0x25};

/* Where the stubs simply follow the order of the relocations. */
static const struct {
    uint16_t machine;
    uint8_t header_size;
    uint8_t stub_size;
} LAYOUTS[] = {
    {EM_386, 16, 16}, {EM_AARCH64, 32, 16}, {EM_ARM, 20, 12}, {EM_RISCV, 32, 16}, {EM_S390, 32, 32},
};

typedef struct {
    ElfFile *file;
    GStringChunk *strings;
    GArray *stubs; /* of ElfSymbol */
} Plt;

/* A section of relocations. */
typedef struct {
    Elf_Data *entries;
    bool has_addends;
    Elf_Data *symbols;
    size_t names_section;
} Relocations;

static Relocations open_relocations(const ElfFile *file, const char *name)
{
    GElf_Shdr header, symbols_header;
    Elf_Scn *section = elf_file_section(file, name, &header);
    if (!section)
        return (Relocations){0};
    Relocations table = {elf_getdata(section, NULL), header.sh_type == SHT_RELA};
    Elf_Scn *symbols = elf_getscn(elf_file_handle(file), header.sh_link);
    if (gelf_getshdr(symbols, &symbols_header)) {
        table.symbols = elf_getdata(symbols, NULL);
        table.names_section = symbols_header.sh_link;
    }
    return table;
}

static bool read_relocation(const Relocations *table, uint32_t index, GElf_Rela *relocation)
{
    if (!table->entries || index > INT32_MAX)
        return false;
    if (table->has_addends)
        return gelf_getrela(table->entries, index, relocation);
    GElf_Rel plain;
    if (!gelf_getrel(table->entries, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info};
    return true;
}

/* The function whose implementation the resolver at `address` picks. */
static const char *indirect_function_at(ElfFile *file, uint64_t address)
{
    size_t count;
    const ElfSymbol *symbols = elf_file_functions(file, &count);
    const char *shortest = NULL;
    for (size_t i = symbols_up_to(symbols, count, address); i-- && symbols[i].address == address;) {
        const char *name = symbols[i].name;
        if (symbols[i].type == STT_GNU_IFUNC && (!shortest || strlen(name) < strlen(shortest)))
            shortest = name;
    }
    return shortest;
}

static const char *target_name(const Plt *plt, const Relocations *table, uint32_t index)
{
    GElf_Rela relocation;
    GElf_Sym symbol;
    if (!read_relocation(table, index, &relocation))
        return NULL;
    if (GELF_R_SYM(relocation.r_info) == STN_UNDEF)
        return indirect_function_at(plt->file, relocation.r_addend);
    if (!table->symbols || !gelf_getsym(table->symbols, GELF_R_SYM(relocation.r_info), &symbol))
        return NULL;
    return elf_strptr(elf_file_handle(plt->file), table->names_section, symbol.st_name);
}

static void add_stub(Plt *plt, uint64_t address, uint64_t size, const char *target)
{
    if (!target)
        return;
    g_autofree char *name = g_strconcat(target, "@plt", NULL);
    ElfSymbol stub = {address, size, g_string_chunk_insert(plt->strings, name), STB_GLOBAL,
                      STT_FUNC};
    g_array_append_val(plt->stubs, stub);
}

static void add_stubs_in_order(Plt *plt, uint64_t header_size, uint64_t stub_size)
{
    GElf_Shdr section;
    if (elf_file_section(plt->file, ".plt.sec", &section))
        header_size = 0;
    else if (!elf_file_section(plt->file, ".plt", &section))
        return;
    Relocations table = open_relocations(plt->file, ".rela.plt");
    if (!table.entries)
        table = open_relocations(plt->file, ".rel.plt");
    GElf_Rela relocation;
    for (uint32_t i = 0; read_relocation(&table, i, &relocation); i++) {
        uint64_t start = header_size + i * stub_size;
        if (start + stub_size <= section.sh_size)
            add_stub(plt, section.sh_addr + start, stub_size, target_name(plt, &table, i));
    }
}

/* On x86-64 the linkers order stubs freely, so each is decoded to see which slot it goes through.
 */

enum { LAZY, EAGER, TABLE_COUNT };

typedef struct {
    Relocations tables[TABLE_COUNT];
    IdTable slots; /* (address, table) to the index of the relocation */
} Slots;

static void index_slots(Slots *slots)
{
    GElf_Rela relocation;
    for (uint32_t table = 0; table < TABLE_COUNT; table++) {
        for (uint32_t i = 0; read_relocation(&slots->tables[table], i, &relocation); i++) {
            if (GELF_R_TYPE(relocation.r_info) != R_X86_64_RELATIVE)
                id_table_intern(&slots->slots, relocation.r_offset, table, i);
        }
    }
}

static bool skip_bytes(Cursor *code, const uint8_t *bytes, size_t size)
{
    return cursor_left(code) >= size && memcmp(code->data + code->position, bytes, size) == 0 &&
           cursor_skip(code, size);
}

static const char *decode_stub(const Plt *plt, const Slots *slots, Cursor code, uint64_t address)
{
    skip_bytes(&code, ENDBR64, sizeof ENDBR64);
    if (skip_bytes(&code, &(uint8_t){X86_PUSH}, 1))
        return target_name(plt, &slots->tables[LAZY], cursor_u32(&code));
    skip_bytes(&code, &(uint8_t){X86_BND_PREFIX}, 1);
    if (!skip_bytes(&code, JUMP_THROUGH_SLOT, sizeof JUMP_THROUGH_SLOT))
        return NULL;
    int32_t distance = (int32_t)cursor_u32(&code);
    for (uint32_t table = 0; table < TABLE_COUNT; table++) {
        uint32_t index = id_table_find(&slots->slots, address + code.position + distance, table);
        if (index != ID_NONE)
            return target_name(plt, &slots->tables[table], index);
    }
    return NULL;
}

static void decode_section(Plt *plt, const Slots *slots, const char *name)
{
    GElf_Shdr section;
    if (!elf_file_section(plt->file, name, &section))
        return;
    g_autoptr(GBytes) bytes = elf_file_bytes(plt->file, section.sh_addr, section.sh_size);
    if (!bytes)
        return;
    size_t size = section.sh_entsize == X86_SHORT_STUB_SIZE ? X86_SHORT_STUB_SIZE : X86_STUB_SIZE;
    Cursor code = cursor_over(g_bytes_get_data(bytes, NULL), section.sh_size);
    while (cursor_left(&code) >= size) {
        uint64_t address = section.sh_addr + code.position;
        add_stub(plt, address, size, decode_stub(plt, slots, cursor_slice(&code, size), address));
    }
}

static void add_decoded_stubs(Plt *plt)
{
    static const char *const SECTIONS[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    Slots slots = {.tables = {[LAZY] = open_relocations(plt->file, ".rela.plt"),
                              [EAGER] = open_relocations(plt->file, ".rela.dyn")}};
    index_slots(&slots);
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++)
        decode_section(plt, &slots, SECTIONS[i]);
    id_table_clear(&slots.slots);
}

GArray *elf_symbols_of_plt(ElfFile *file, GStringChunk *strings)
{
    Plt plt = {file, strings, g_array_new(FALSE, FALSE, sizeof(ElfSymbol))};
    if (elf_file_machine(file) == EM_X86_64)
        add_decoded_stubs(&plt);
    for (size_t i = 0; i < G_N_ELEMENTS(LAYOUTS); i++) {
        if (LAYOUTS[i].machine == elf_file_machine(file))
            add_stubs_in_order(&plt, LAYOUTS[i].header_size, LAYOUTS[i].stub_size);
    }
    elf_symbols_sort(plt.stubs);
    return plt.stubs;
}
