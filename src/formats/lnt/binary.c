#include "formats/lnt/binary.h"

#include "symbols/listing/listing.h"

#include <sys/stat.h>

static char *const default_objdump[] = {"objdump", NULL};

static void read_elf_symbols(LntBinary *binary)
{
    GElf_Shdr header;
    Elf_Scn *text = elf_file_section(binary->elf, ".text", &header);
    size_t count;
    const ElfSymbol *symbols = elf_file_functions(binary->elf, &count);
    for (size_t i = 0; text && i < count; i++) {
        TextSymbol symbol = {symbols[i].address, symbols[i].size, symbols[i].name};
        if (symbols[i].type == STT_FUNC && symbols[i].section == elf_ndxscn(text))
            g_array_append_val(binary->symbols, symbol);
    }
}

static bool is_x86(const ElfFile *elf)
{
    return elf_file_machine(elf) == EM_X86_64 || elf_file_machine(elf) == EM_386;
}

static bool open_elf(LntBinary *binary, const char *build_id, GError **error)
{
    struct stat status;
    if (stat(binary->path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, ERROR_UNSUPPORTED, "%s is not a regular file", binary->path);
    /* An objdump that the user names may reach files that we cannot, as one run over ssh does. */
    binary->elf = elf_file_open(binary->path, binary->objdump ? NULL : error);
    if (binary->elf && build_id && !elf_file_has_identity(binary->elf, build_id))
        return fail(error, ERROR_FAILED, "%s is not the build that was recorded (%s)", binary->path,
                    build_id);
    return binary->elf || binary->objdump;
}

LntBinary *lnt_binary_open(const char *path, const char *build_id, char *const *objdump,
                           const Monitor *monitor, GError **error)
{
    g_autoptr(LntBinary) binary = g_new0(LntBinary, 1);
    /* objdump would take these for an option or a file of options. */
    binary->path = g_strconcat(path[0] == '-' || path[0] == '@' ? "./" : "", path, NULL);
    binary->monitor = monitor;
    binary->objdump = objdump;
    binary->symbols = g_array_new(FALSE, FALSE, sizeof(TextSymbol));
    binary->names = g_string_chunk_new(1 << 14);
    binary->symbolizer = symbolizer_new(&(SymbolizerOptions){.offline = true});
    if (!open_elf(binary, build_id, error))
        return NULL;
    if (!objdump && !is_x86(binary->elf))
        binary->objdump = default_objdump;
    if (!binary->objdump)
        read_elf_symbols(binary);
    else if (!objdump_read_symbols(binary, error))
        return NULL;
    sort_by_address(binary->symbols);
    return g_steal_pointer(&binary);
}

void lnt_binary_free(LntBinary *binary)
{
    g_free(binary->path);
    g_clear_pointer(&binary->elf, elf_file_unref);
    g_array_unref(binary->symbols);
    g_string_chunk_free(binary->names);
    symbolizer_free(binary->symbolizer);
    g_free(binary);
}

uint64_t lnt_binary_address(const LntBinary *binary, uint64_t offset)
{
    uint64_t address;
    if (binary->objdump)
        return offset + binary->bias;
    return elf_file_offset_to_address(binary->elf, offset, &address) ? address : UINT64_MAX;
}

static bool read_elf_lines(const LntBinary *binary, const TextSymbol *symbol, LntProfile *profile,
                           SampledCode *code, GError **error)
{
    g_autoptr(GBytes) bytes = elf_file_bytes(binary->elf, symbol->address, symbol->size);
    FunctionCode function = {
        .function = code->name,
        .address = symbol->address,
        .machine = elf_file_machine(binary->elf),
        .bytes = bytes,
    };
    elf_file_address_to_offset(binary->elf, symbol->address, &function.offset);
    g_autofree char *path = g_canonicalize_filename(binary->path, NULL);
    ListingOptions options = {.symbolizer = binary->symbolizer,
                              .module = &(Module){MODULE_ELF, path}};
    g_autoptr(Listing) listing = listing_new(&function, &options, error);
    if (listing)
        sampled_code_add_listing(code, profile, listing);
    return listing != NULL;
}

bool lnt_binary_describe(const LntBinary *binary, const TextSymbol *symbol, LntProfile *profile,
                         SampledCode *code, GError **error)
{
    g_autofree char *readable = demangle_with_parameters(symbol->name);
    code->name = lnt_intern_clean(profile, readable);
    return binary->objdump ? objdump_read_lines(binary, symbol, profile, code->lines, error)
                           : read_elf_lines(binary, symbol, profile, code, error);
}
