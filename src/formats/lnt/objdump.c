/* Runs objdump with LNT's arguments, but without a shell, and reads GNU's and LLVM's output. */
#include "symbols/listing/objdump.h"
#include "formats/lnt/binary.h"

#include <inttypes.h>

enum {
    FLAG_COUNT = 7,
    DYNAMIC_FLAG = 5,
    STOP_MARGIN = 4,
};

#define TEXT_SECTION " .text\t"

/* The lines of its output. Its status is not checked: -T fails on every static binary. */
static GStrv run_objdump(const LntBinary *binary, const char **arguments, GError **error)
{
    ChildResult result;
    g_autoptr(GBytes) output =
        objdump_capture(binary->objdump, arguments, binary->path, binary->monitor, &result, error);
    if (!output)
        return NULL;
    g_autofree char *text = g_strndup(g_bytes_get_data(output, NULL), g_bytes_get_size(output));
    return g_strsplit_set(text ? text : "", "\n", -1);
}

static uint64_t hex_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);
    return found ? g_ascii_strtoull(found + strlen(label), NULL, 16) : 0;
}

static bool read_bias(LntBinary *binary, GError **error)
{
    g_auto(GStrv) lines = run_objdump(binary, (const char *[]){"-p", "-C", NULL}, error);
    for (size_t i = 0; lines && lines[i] && lines[i + 1]; i++) {
        if (strstr(lines[i + 1], "flags r-x") || strstr(lines[i + 1], "flags rwx")) {
            binary->bias = hex_after(lines[i], "vaddr ") - hex_after(lines[i], "off ");
            break;
        }
    }
    return lines != NULL;
}

static const char *skip_column(const char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* After the size come a version (in the dynamic table), a visibility, and the name. */
static const char *name_after_size(const char *rest, bool is_dynamic)
{
    size_t blanks = strspn(rest, " ");
    const char *name = rest + blanks;
    bool has_version = is_dynamic && ((blanks == 1 && *name == '(') || blanks == 2);
    if (has_version && *skip_column(name) && !g_str_has_prefix(name, "(anonymous "))
        name = skip_column(name);
    if (g_str_has_prefix(name, ".hidden ") || g_str_has_prefix(name, ".protected ") ||
        g_str_has_prefix(name, ".internal "))
        name = skip_column(name);
    return name;
}

static void read_symbol(LntBinary *binary, const char *line)
{
    char *rest;
    TextSymbol symbol = {g_ascii_strtoull(line, &rest, 16)};
    if (rest == line || strlen(rest) <= FLAG_COUNT)
        return;
    const char *flags = rest + 1;
    if (flags[FLAG_COUNT - 1] != 'F' || !g_str_has_prefix(flags + FLAG_COUNT, TEXT_SECTION))
        return;
    symbol.size = g_ascii_strtoull(flags + FLAG_COUNT + strlen(TEXT_SECTION), &rest, 16);
    symbol.name =
        g_string_chunk_insert(binary->names, name_after_size(rest, flags[DYNAMIC_FLAG] == 'D'));
    g_array_append_val(binary->symbols, symbol);
}

bool objdump_read_symbols(LntBinary *binary, GError **error)
{
    if (!read_bias(binary, error))
        return false;
    g_auto(GStrv) lines = run_objdump(binary, (const char *[]){"-t", "-T", "-C", NULL}, error);
    for (size_t i = 0; lines && lines[i]; i++)
        read_symbol(binary, lines[i]);
    return lines != NULL;
}

bool objdump_read_lines(const LntBinary *binary, const TextSymbol *symbol, LntProfile *profile,
                        GArray *lines, GError **error)
{
    uint64_t end = symbol->address + symbol->size;
    g_autofree char *start = g_strdup_printf("--start-address=0x%" PRIx64, symbol->address);
    g_autofree char *stop = g_strdup_printf("--stop-address=0x%" PRIx64, end + STOP_MARGIN);
    g_auto(GStrv) output =
        run_objdump(binary, (const char *[]){"-d", "--no-show-raw-insn", start, stop, NULL}, error);
    for (size_t i = 0; output && output[i]; i++) {
        const char *digits = output[i] + strspn(output[i], " \t");
        const char *colon = digits + strspn(digits, "0123456789abcdefABCDEF");
        if (colon == digits || colon[0] != ':' || colon[1] == '\0' || strstr(colon, "file format "))
            continue;
        TextLine line = {g_ascii_strtoull(digits, NULL, 16)};
        if (line.address >= end)
            break;
        line.text = lnt_intern_clean(profile, colon + 1);
        g_array_append_val(lines, line);
    }
    return output != NULL;
}
