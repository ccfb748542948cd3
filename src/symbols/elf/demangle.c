#include "symbols/symbolizer.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

/* Back-references let a short name stand for gigabytes of text. */
enum { MAX_DEMANGLED_LENGTH = 1 << 16 };

enum { USUAL_LENGTH = 200 };

typedef int (*Demangler)(const char *name, int options, demangle_callbackref output, void *data);

typedef struct {
    GString *text;
    jmp_buf too_long; /* libiberty's callbacks have no other way to stop it */
} Output;

static void append(const char *piece, size_t length, void *data)
{
    Output *output = data;
    if (output->text->len + length > MAX_DEMANGLED_LENGTH)
        longjmp(output->too_long, 1);
    g_string_append_len(output->text, piece, length);
}

static bool try_demangler(Demangler demangler, const char *name, int options, GString *text)
{
    Output output = {.text = g_string_truncate(text, 0)};
    if (setjmp(output.too_long))
        return false;
    return demangler(name, options, append, &output);
}

static char *demangle_as(const char *name, int options)
{
    if (!g_str_has_prefix(name, "_Z") && !g_str_has_prefix(name, "_R") &&
        !g_str_has_prefix(name, "_GLOBAL_"))
        return g_strdup(name);
    const char *suffix = strchrnul(name, '@'); /* a symbol's version, or "@plt" */
    g_autofree char *copy = *suffix ? g_strndup(name, suffix - name) : NULL;
    const char *bare = copy ? copy : name;
    g_autoptr(GString) text = g_string_sized_new(USUAL_LENGTH);
    /* Rust first: its older names, which end in a hash, are valid C++ names too. */
    bool may_be_rust = name[1] == 'R' || strstr(bare, "17h");
    if ((may_be_rust && try_demangler(rust_demangle_callback, bare, options, text)) ||
        try_demangler(cplus_demangle_v3_callback, bare, options, text))
        return g_strdup(g_string_append(text, suffix)->str);
    return g_strdup(name);
}

char *demangle(const char *name)
{
    return demangle_as(name, DMGL_NO_OPTS);
}

char *demangle_with_parameters(const char *name)
{
    return demangle_as(name, DMGL_PARAMS | DMGL_ANSI);
}
