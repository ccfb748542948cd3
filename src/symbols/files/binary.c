#include "symbols/files/binary.h"

#include "base/clock.h"
#include "base/text.h"
#include "symbols/elf/elf_symbols.h"

#include <elfutils/libdwelf.h>

enum { BYTES_PER_SYMBOL = 128, DWARF_EXPANSION = 4 };

/* The year 2000. Reproducible builds and images date their files to 1970 or 1980. */
#define FIRST_REAL_TIME_NS (INT64_C(946684800) * NS_PER_SECOND)

/* In the order in which they are asked. */
typedef enum { TABLE_FULL, TABLE_PLT, TABLE_DYNAMIC, TABLE_UNWIND, TABLE_COUNT } TableKind;

struct Binary {
    Search *search;
    char *root;
    char *path;
    ElfFile *file;
    uint64_t weight;

    bool debug_file_was_sought;
    ElfFile *debug_file;
    ElfFile *shared_debug_file;

    GArray *symbols[TABLE_COUNT];
    SymbolTable *tables[TABLE_COUNT];
    GStringChunk *stub_names;
    char *anchor; /* a kernel's, as last looked up */
    const ElfSymbol *anchor_symbol;

    bool dwarf_was_opened;
    Dwarf *dwarf;
    Dwarf *shared_dwarf;
    DebugInfo *debug_info;
    Dwarf_CFI *eh_frame;
};

Binary *binary_new(Search *search, const Module *module, ElfFile *file)
{
    Binary *binary = g_rc_box_new0(Binary);
    binary->search = search;
    binary->root = g_strdup(module->root);
    binary->path = g_strdup(module->path);
    binary->file = elf_file_ref(file);
    binary->stub_names = g_string_chunk_new(1 << 10);
    return binary;
}

static void clear_binary(void *data)
{
    Binary *binary = data;
    g_clear_pointer(&binary->debug_info, debug_info_free);
    dwarf_cfi_end(binary->eh_frame);
    dwarf_end(binary->dwarf);
    dwarf_end(binary->shared_dwarf);
    for (TableKind kind = 0; kind < TABLE_COUNT; kind++) {
        g_clear_pointer(&binary->tables[kind], symbol_table_free);
        g_clear_pointer(&binary->symbols[kind], g_array_unref);
    }
    g_string_chunk_free(binary->stub_names);
    g_clear_pointer(&binary->shared_debug_file, elf_file_unref);
    g_clear_pointer(&binary->debug_file, elf_file_unref);
    elf_file_unref(binary->file);
    g_free(binary->anchor);
    g_free(binary->path);
    g_free(binary->root);
}

Binary *binary_ref(Binary *binary)
{
    return g_rc_box_acquire(binary);
}

void binary_unref(Binary *binary)
{
    g_rc_box_release_full(binary, clear_binary);
}

Binary *binary_reopen(const Binary *binary)
{
    Module module = {.path = binary->path, .root = binary->root};
    return binary_new(binary->search, &module, binary->file);
}

ElfFile *binary_file(const Binary *binary)
{
    return binary->file;
}

int64_t binary_built_by_ns(const Binary *binary)
{
    int64_t time = elf_file_written_ns(binary->file);
    if (binary->debug_file)
        time = MIN(time, elf_file_written_ns(binary->debug_file));
    return time >= FIRST_REAL_TIME_NS ? time : 0;
}

uint64_t binary_weight(const Binary *binary)
{
    return binary->weight;
}

/* The binary itself if it has the section, or else its debug file if there is one. */
static ElfFile *file_with(Binary *binary, const char *section)
{
    GElf_Shdr header;
    if (elf_file_section(binary->file, section, &header))
        return binary->file;
    if (!binary->debug_file_was_sought) {
        binary->debug_file_was_sought = true;
        binary->debug_file =
            search_debug_file(binary->search, binary->file, binary->root, binary->path);
    }
    return binary->debug_file ? binary->debug_file : binary->file;
}

static GArray *read_symbols(const ElfFile *file, uint32_t table_type)
{
    GElf_Shdr header;
    return elf_symbols_read(elf_file_handle(file), elf_file_machine(file),
                            elf_file_section_of_type(file, table_type, &header));
}

static GArray *symbols_of(Binary *binary, ElfFile *file, TableKind kind)
{
    if (kind == TABLE_PLT)
        return elf_symbols_of_plt(file, binary->stub_names);
    if (kind == TABLE_UNWIND)
        return elf_symbols_of_unwind_entries(file, binary->stub_names);
    return read_symbols(file, kind == TABLE_FULL ? SHT_SYMTAB : SHT_DYNSYM);
}

static SymbolTable *table_of(Binary *binary, TableKind kind)
{
    if (binary->tables[kind])
        return binary->tables[kind];
    ElfFile *file = kind == TABLE_FULL ? file_with(binary, ".symtab") : binary->file;
    GArray *symbols = symbols_of(binary, file, kind);
    binary->symbols[kind] = symbols;
    binary->tables[kind] = symbol_table_new(file, (ElfSymbol *)symbols->data, symbols->len);
    binary->weight += (uint64_t)symbols->len * BYTES_PER_SYMBOL;
    return binary->tables[kind];
}

const NamedFunction *binary_function_at(Binary *binary, uint64_t address)
{
    const NamedFunction *function = NULL;
    for (TableKind kind = 0; kind < TABLE_COUNT && !function; kind++)
        function = symbol_table_find(table_of(binary, kind), address);
    return function;
}

const NamedFunction *binary_function_span(Binary *binary, uint64_t address, AddressSpan *span)
{
    *span = (AddressSpan){address, address};
    AddressSpan wide = {0, UINT64_MAX};
    const NamedFunction *function = NULL;
    for (TableKind kind = 0; kind < TABLE_COUNT && !function; kind++) {
        function = symbol_table_find(table_of(binary, kind), address);
        symbol_table_narrow(table_of(binary, kind), address, &wide);
    }
    if (!function || address - function->address >= function->size)
        return function;
    wide.last = MIN(wide.last, saturating_add(function->address, function->size - 1));
    /* Where no symbol starts, functions only end. So what holds at both ends holds between. */
    if (binary_function_at(binary, wide.first) == function &&
        binary_function_at(binary, wide.last) == function)
        *span = wide;
    return function;
}

static const ElfSymbol *find_anchor(Binary *binary, const char *name)
{
    if (g_strcmp0(binary->anchor, name) == 0)
        return binary->anchor_symbol;
    g_free(binary->anchor);
    binary->anchor = g_strdup(name);
    table_of(binary, TABLE_FULL);
    const GArray *symbols = binary->symbols[TABLE_FULL];
    for (size_t i = 0; i < symbols->len; i++) {
        if (g_str_equal(g_array_index(symbols, ElfSymbol, i).name, name))
            return binary->anchor_symbol = &g_array_index(symbols, ElfSymbol, i);
    }
    return binary->anchor_symbol = NULL;
}

bool binary_address(Binary *binary, const Module *module, uint64_t offset, uint64_t *address)
{
    if (module->kind != MODULE_KERNEL)
        return elf_file_offset_to_address(binary->file, offset, address);
    const ElfSymbol *anchor = module->anchor ? find_anchor(binary, module->anchor) : NULL;
    if (!anchor || !module->anchor_address)
        return false;
    *address = offset - module->anchor_address + anchor->address;
    return true;
}

/* Done here because libdw would otherwise open whatever path the file names, unchecked. */
static bool attach_shared_dwarf(Binary *binary, const ElfFile *file)
{
    const char *path;
    const void *id;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(binary->dwarf, &path, &id);
    if (id_size <= 0)
        return id_size == 0;
    g_autofree char *build_id = text_hex(id, id_size);
    binary->shared_debug_file =
        search_shared_debug_file(binary->search, file, binary->root, path, build_id);
    if (binary->shared_debug_file)
        binary->shared_dwarf =
            dwarf_begin_elf(elf_file_handle(binary->shared_debug_file), DWARF_C_READ, NULL);
    dwarf_setalt(binary->dwarf, binary->shared_dwarf);
    return binary->shared_dwarf != NULL;
}

static Dwarf *dwarf_of(Binary *binary)
{
    if (binary->dwarf_was_opened)
        return binary->dwarf;
    binary->dwarf_was_opened = true;
    GElf_Shdr header;
    bool has_old_compression = elf_file_section(binary->file, ".zdebug_info", &header);
    ElfFile *file = has_old_compression ? binary->file : file_with(binary, ".debug_info");
    binary->dwarf = dwarf_begin_elf(elf_file_handle(file), DWARF_C_READ, NULL);
    if (binary->dwarf && !attach_shared_dwarf(binary, file))
        g_clear_pointer(&binary->dwarf, dwarf_end);
    if (binary->dwarf)
        binary->weight += elf_file_size(file) * DWARF_EXPANSION;
    else if (elf_file_section(file, ".debug_info", &header) && header.sh_flags & SHF_COMPRESSED)
        search_warn_once(binary->search,
                         "cannot decompress the debug sections of %s, so it gives no source "
                         "lines; convert them with objcopy --compress-debug-sections=zlib",
                         elf_file_path(file));
    return binary->dwarf;
}

DebugInfo *binary_debug_info(Binary *binary)
{
    if (!binary->debug_info && dwarf_of(binary))
        binary->debug_info = debug_info_new(binary->dwarf);
    return binary->debug_info;
}

Dwarf_Frame *binary_frame_at(Binary *binary, uint64_t address)
{
    if (!binary->eh_frame)
        binary->eh_frame = dwarf_getcfi_elf(elf_file_handle(binary->file));
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(binary->eh_frame, address, &frame) == 0)
        return frame;
    GElf_Shdr header;
    if (!elf_file_section(file_with(binary, ".debug_frame"), ".debug_frame", &header))
        return NULL;
    return dwarf_cfi_addrframe(dwarf_getcfi(dwarf_of(binary)), address, &frame) == 0 ? frame : NULL;
}
