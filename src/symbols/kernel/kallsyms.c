#include "symbols/kernel/kallsyms.h"

#include "base/cleanup.h"
#include "symbols/elf/elf_symbols.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/files/line_reader.h"

#include <fcntl.h>

enum {
    USUAL_SYMBOL_COUNT = 1 << 18,
    /* The list gives no sizes, so a function runs up to the next symbol, within these bounds. */
    MAX_FUNCTION_SIZE = 1 << 20,
    MAX_LAST_FUNCTION_SIZE = 2 * 4096,
    IMAGE = 0,
};

struct Kallsyms {
    LineReader reader;
    /* Of ElfSymbol, where `section` indexes `owners`. One without a name only ends the one before.
     */
    GArray *symbols;
    GPtrArray *owners;
    GStringChunk *names;
};

static uint16_t owner_index(Kallsyms *kallsyms, const char *tag)
{
    const char *start = strchr(tag, '[');
    if (!start)
        return IMAGE;
    g_autofree char *name = g_strndup(start + 1, strcspn(start + 1, "]"));
    GPtrArray *owners = kallsyms->owners;
    if (!g_str_equal(owners->pdata[owners->len - 1], name) && owners->len <= UINT16_MAX)
        g_ptr_array_add(owners, g_steal_pointer(&name));
    return owners->len - 1;
}

static bool names_code(char type, const char *name)
{
    if (type == 'T' && name[0] == '_' && name[1] == 'e')
        return !g_str_equal(name, "_etext") && !g_str_equal(name, "_einittext");
    return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

static char *skip_blanks(char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/* "ffffffffc0001000 t name\t[module]". Anything else is skipped, and so are absolute symbols. */
static void add_line(Kallsyms *kallsyms, char *line)
{
    uint64_t address;
    if (!take_hex(&line, &address) || address == 0)
        return;
    char *type = skip_blanks(line);
    if (!g_ascii_isalpha(*type) || !g_ascii_isspace(type[1]) || *type == 'a' || *type == 'A')
        return;
    char *name = skip_blanks(type + 1);
    size_t length = strcspn(name, " \t");
    if (name[0] == '$')
        return;
    ElfSymbol symbol = {address,
                        .section = name[length] ? owner_index(kallsyms, name + length) : IMAGE};
    name[length] = '\0';
    if (names_code(*type, name))
        symbol.name = g_string_chunk_insert_len(kallsyms->names, name, length);
    g_array_append_val(kallsyms->symbols, symbol);
}

static bool is_all_read(const Kallsyms *kallsyms)
{
    return kallsyms->reader.fd < 0;
}

static bool read_line(Kallsyms *kallsyms)
{
    if (is_all_read(kallsyms))
        return false;
    char *line = line_reader_next(&kallsyms->reader, true);
    if (line) {
        add_line(kallsyms, line);
        return true;
    }
    close_fd(&kallsyms->reader.fd);
    elf_symbols_sort(kallsyms->symbols);
    return false;
}

static void read_the_rest(Kallsyms *kallsyms)
{
    while (read_line(kallsyms))
        continue;
}

Kallsyms *kallsyms_open(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        set_error_from_errno(error, "cannot open %s", path);
        return NULL;
    }
    Kallsyms *kallsyms = g_new(Kallsyms, 1);
    kallsyms->reader = line_reader_at(fd, 0);
    kallsyms->symbols = g_array_sized_new(FALSE, FALSE, sizeof(ElfSymbol), USUAL_SYMBOL_COUNT);
    kallsyms->owners = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(kallsyms->owners, g_strdup(""));
    kallsyms->names = g_string_chunk_new(1 << 16);
    if (!g_str_equal(path, PROC_KALLSYMS))
        read_the_rest(kallsyms);
    return kallsyms;
}

void kallsyms_free(Kallsyms *kallsyms)
{
    close_fd(&kallsyms->reader.fd);
    line_reader_clear(&kallsyms->reader);
    g_array_unref(kallsyms->symbols);
    g_ptr_array_unref(kallsyms->owners);
    g_string_chunk_free(kallsyms->names);
    g_free(kallsyms);
}

/* The symbol at `index`, reading on if need be; NULL past the end. */
static const ElfSymbol *symbol_at(Kallsyms *kallsyms, size_t index)
{
    while (index >= kallsyms->symbols->len) {
        if (!read_line(kallsyms))
            return NULL;
    }
    return &g_array_index(kallsyms->symbols, ElfSymbol, index);
}

bool kallsyms_is_empty(Kallsyms *kallsyms)
{
    return !symbol_at(kallsyms, 0);
}

uint64_t kallsyms_address_of(Kallsyms *kallsyms, const char *name)
{
    const ElfSymbol *symbol;
    for (size_t i = 0; (symbol = symbol_at(kallsyms, i)); i++) {
        if (symbol->section == IMAGE && g_strcmp0(symbol->name, name) == 0)
            return symbol->address;
    }
    return 0;
}

/* The image's symbols come first, in order. Those of modules follow, in no order. */
static void read_past(Kallsyms *kallsyms, uint64_t address)
{
    if (is_all_read(kallsyms) || kallsyms_is_empty(kallsyms))
        return;
    bool may_be_in_image = address >= symbol_at(kallsyms, 0)->address;
    const ElfSymbol *last = symbol_at(kallsyms, kallsyms->symbols->len - 1);
    while (may_be_in_image && last && last->section == IMAGE) {
        if (last->address > address)
            return;
        last = symbol_at(kallsyms, kallsyms->symbols->len);
    }
    read_the_rest(kallsyms);
}

bool kallsyms_has_boundary(Kallsyms *kallsyms, uint64_t address)
{
    read_past(kallsyms, address);
    const ElfSymbol *symbols = (const ElfSymbol *)kallsyms->symbols->data;
    size_t count = symbols_up_to(symbols, kallsyms->symbols->len, address);
    for (; count > 0 && symbols[count - 1].address == address; count--) {
        if (!symbols[count - 1].name)
            return true;
    }
    return false;
}

const char *kallsyms_find(Kallsyms *kallsyms, uint64_t address, const char **owner)
{
    read_past(kallsyms, address);
    const ElfSymbol *symbols = (const ElfSymbol *)kallsyms->symbols->data;
    size_t count = symbols_up_to(symbols, kallsyms->symbols->len, address);
    if (count == 0)
        return NULL;
    /* Of aliases, perf shows the last. */
    const ElfSymbol *symbol = &symbols[count - 1];
    bool is_last = count == kallsyms->symbols->len || symbols[count].section != symbol->section;
    *owner = kallsyms->owners->pdata[symbol->section];
    uint64_t reach = is_last ? MAX_LAST_FUNCTION_SIZE : MAX_FUNCTION_SIZE;
    return address - symbol->address < reach ? symbol->name : NULL;
}
