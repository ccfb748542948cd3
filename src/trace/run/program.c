#include "trace/run/program.h"

#include "base/file.h"

enum { HASH_DIGITS = 16 };

static bool names_a_hook(GBytes *content)
{
    static const char *const hooks[] = {"mcount", "_mcount", "__fentry__",
                                        "__cyg_profile_func_enter"};
    size_t size;
    const void *bytes = g_bytes_get_data(content, &size);
    for (size_t i = 0; i < G_N_ELEMENTS(hooks) && size > 0; i++) {
        /* As a whole entry of a string table. */
        g_autofree char *entry = g_strconcat(" ", hooks[i], NULL);
        entry[0] = '\0';
        if (memmem(bytes, size, entry, strlen(hooks[i]) + 2))
            return true;
    }
    return false;
}

TracedProgram *traced_program_find(const char *name, const char *directory, GError **error)
{
    g_autofree char *base = g_canonicalize_filename(directory ? directory : ".", NULL);
    g_autofree char *path = !strchr(name, '/')         ? g_find_program_in_path(name)
                            : g_path_is_absolute(name) ? g_strdup(name)
                                                       : g_build_filename(base, name, NULL);
    if (!path) {
        set_error(error, ERROR_NOT_FOUND, "cannot run %s: it is not on PATH", name);
        return NULL;
    }
    g_autoptr(GBytes) content = file_map(path, error);
    if (!content)
        return NULL;
    TracedProgram *program = g_new(TracedProgram, 1);
    program->hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, content);
    program->hash[HASH_DIGITS] = '\0';
    program->is_instrumented = names_a_hook(content);
    return program;
}

void traced_program_free(TracedProgram *program)
{
    g_free(program->hash);
    g_free(program);
}

static bool names_targets(char *const *flags)
{
    for (; *flags; flags++) {
        if (g_str_has_prefix(*flags, "-P") || g_str_has_prefix(*flags, "--patch") ||
            g_str_has_prefix(*flags, "--opt-file") || g_str_equal(*flags, "--force"))
            return true;
    }
    return false;
}

GStrv traced_program_flags(const TracedProgram *program, char *const *flags)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    /* First, so that a -U among the user's flags takes functions out again. */
    if (!program->is_instrumented && !names_targets(flags))
        g_strv_builder_add_many(words, "-P", ".", NULL);
    g_strv_builder_addv(words, (const char **)flags);
    return g_strv_builder_end(words);
}
