#include "formats/uftrace/short_name.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define INITIALIZER "_GLOBAL__sub_I_"
#define OPERATOR "operator"

/* Where uftrace's wording differs from the demangler's. */
static const struct {
    const char *full;
    const char *brief;
} SPELLINGS[] = {
    {"(anonymous namespace)", "_GLOBAL__N_1"},
    {"[abi:", "::"},
    {"]", ""},
    {"non-virtual thunk to ", ""},
    {"virtual thunk to ", ""},
    {"covariant return thunk to ", ""},
    {"transaction clone for ", ""},
    {"TLS init function for ", "TLS_init::"},
    {"TLS wrapper function for ", "TLS_wrap::"},
    {" const", ""},
    {" volatile", ""},
    {" &&", ""},
    {" &", ""},
};

/* Longest first. */
static const char *const OPERATORS[] = {
    " delete[]", " delete", " new[]", " new", "<<=", ">>=", "<=>", "->*",  "()", "[]", "<<",
    ">>",        "<=",      ">=",     "==",   "!=",  "&&",  "||",  "++",   "--", "->", "+=",
    "-=",        "*=",      "/=",     "%=",   "&=",  "|=",  "^=",  "\"\"", "<",  ">",
};

static bool is_word_character(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

/* What follows the group that the bracket at `text` opens. */
static const char *skip_group(const char *text)
{
    int angles = 0;
    int others = 0;
    do {
        if (strchr("({[", *text))
            others++;
        else if (strchr(")}]", *text))
            others--;
        else if (others == 0 && (*text == '<' || *text == '>'))
            angles += *text == '<' ? 1 : -1;
        text++;
    } while (*text && (angles > 0 || others > 0));
    return text;
}

static const char *copy_operator(GString *out, const char *text)
{
    g_string_append(out, OPERATOR);
    text += strlen(OPERATOR);
    for (size_t i = 0; i < G_N_ELEMENTS(OPERATORS); i++) {
        size_t length = strlen(OPERATORS[i]);
        if (g_str_has_prefix(text, OPERATORS[i]) && !is_word_character(text[length])) {
            g_string_append(out, OPERATORS[i]);
            return text + length + (text[length] == ' ');
        }
    }
    if (*text != ' ')
        return text;
    g_string_append(out, "(cast)");
    return text + strlen(text);
}

/* "{lambda(int)#1}" is "$_0". */
static const char *copy_lambda(GString *out, const char *text)
{
    const char *end = skip_group(text);
    const char *number = memrchr(text, '#', (size_t)(end - text));
    g_string_append_printf(out, "$_%ld", number ? strtol(number + 1, NULL, 10) - 1 : 0);
    return end;
}

static const char *copy_piece(GString *out, const char *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SPELLINGS); i++) {
        if (g_str_has_prefix(text, SPELLINGS[i].full)) {
            g_string_append(out, SPELLINGS[i].brief);
            return text + strlen(SPELLINGS[i].full);
        }
    }
    if (g_str_has_prefix(text, OPERATOR) && !is_word_character(text[strlen(OPERATOR)]))
        return copy_operator(out, text);
    if (g_str_has_prefix(text, "{lambda"))
        return copy_lambda(out, text);
    if (*text == '<' || *text == '(')
        return skip_group(text);
    do
        g_string_append_c(out, *text++);
    while (is_word_character(text[-1]) && is_word_character(*text));
    return text;
}

char *uftrace_short_name(const char *symbol)
{
    size_t prefix = g_str_has_prefix(symbol, INITIALIZER) ? strlen(INITIALIZER) : 0;
    const char *mangled = symbol + prefix;
    if (!g_str_has_prefix(mangled, "_Z"))
        return g_strdup(symbol);
    g_autofree char *rust = rust_demangle(mangled, 0);
    if (rust)
        return g_steal_pointer(&rust);
    g_autofree char *full = cplus_demangle_v3(mangled, DMGL_VERBOSE | DMGL_RET_DROP);
    if (!full)
        return g_strdup(symbol);
    GString *out = g_string_new_len(symbol, (gssize)prefix);
    for (const char *text = full; *text;)
        text = copy_piece(out, text);
    return g_string_free(out, FALSE);
}
