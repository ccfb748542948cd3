#include "symbols/kallsyms.h"

#include "base/cleanup.h"
#include "symbols/elf_symbols.h"
#include "symbols/symbol_table.h"

enum {
    MAX_LINE = 1024,
    READ_BUFFER_SIZE = 1 << 16,
    /* The list gives no sizes, so a function runs up to the next symbol, within these bounds. */
    MAX_FUNCTION_SIZE = 1 << 20,
    MAX_LAST_FUNCTION_SIZE = 2 * 4096,
    IMAGE = 0,
};

struct Kallsyms {
    FILE *unread; /* NULL once it has all been read */
    /* Of ElfSymbol, where `section` indexes `owners`. One without a name only ends the one before.
     */
    GArray *symbols;
    GPtrArray *owners;
    GStringChunk *names;
    char buffer[READ_BUFFER_SIZE];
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
    return strchr("tTwW", type) && !g_str_equal(name, "_etext") && !g_str_equal(name, "_einittext");
}

/* "ffffffffc0001000 t name\t[module]". Anything else is skipped. */
static void add_line(Kallsyms *kallsyms, char *line)
{
    char *type;
    uint64_t address = g_ascii_strtoull(line, &type, 16);
    type += strspn(type, " \t");
    if (address == 0 || !g_ascii_isalpha(*type) || !g_ascii_isspace(type[1]) ||
        g_ascii_tolower(*type) == 'a')
        return;
    char *name = type + 1 + strspn(type + 1, " \t");
    size_t length = strcspn(name, " \t\r\n");
    if (length == 0 || name[0] == '$')
        return;
    ElfSymbol symbol = {address, .section = owner_index(kallsyms, name + length)};
    name[length] = '\0';
    if (names_code(*type, name))
        symbol.name = g_string_chunk_insert_len(kallsyms->names, name, length);
    g_array_append_val(kallsyms->symbols, symbol);
}

static bool read_line(Kallsyms *kallsyms)
{
    char line[MAX_LINE];
    if (!kallsyms->unread)
        return false;
    if (fgets_unlocked(line, sizeof line, kallsyms->unread)) {
        add_line(kallsyms, line);
        return true;
    }
    g_clear_pointer(&kallsyms->unread, fclose);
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
    FILE *stream = fopen(path, "re");
    if (!stream) {
        set_error_from_errno(error, "cannot open %s", path);
        return NULL;
    }
    Kallsyms *kallsyms = g_new(Kallsyms, 1);
    kallsyms->unread = stream;
    setvbuf(stream, kallsyms->buffer, _IOFBF, sizeof kallsyms->buffer);
    kallsyms->symbols = g_array_new(FALSE, FALSE, sizeof(ElfSymbol));
    kallsyms->owners = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(kallsyms->owners, g_strdup(""));
    kallsyms->names = g_string_chunk_new(READ_BUFFER_SIZE);
    if (!g_str_equal(path, PROC_KALLSYMS))
        read_the_rest(kallsyms);
    return kallsyms;
}

void kallsyms_free(Kallsyms *kallsyms)
{
    g_clear_pointer(&kallsyms->unread, fclose);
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
    if (!kallsyms->unread || kallsyms_is_empty(kallsyms))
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
