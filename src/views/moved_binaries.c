#include "views/moved_binaries.h"

char *moved_binary_path(const SourceOptions *options, const char *path)
{
    g_autofree char *moved = source_substitute(options, path);
    if (g_file_test(moved, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&moved);
    for (const char *tail = *path ? path : NULL; tail; tail = strchr(tail + 1, '/')) {
        for (GStrv root = options->directories; root && *root; root++) {
            g_autofree char *candidate = g_build_filename(*root, tail, NULL);
            if (g_file_test(candidate, G_FILE_TEST_IS_REGULAR))
                return g_steal_pointer(&candidate);
        }
    }
    return g_steal_pointer(&moved);
}

void moved_binaries_offer(const SourceOptions *options, const Profile *profile,
                          Symbolizer *symbolizer)
{
    if (!options->substitutions && !options->directories)
        return;
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        const Module *module = profile_module(profile, id);
        if (module->kind != MODULE_ELF)
            continue;
        g_autofree char *path = moved_binary_path(options, module->path);
        g_autoptr(ElfFile) file =
            g_str_equal(path, module->path) ? NULL : elf_file_open(path, NULL);
        if (file && (!module->build_id || elf_file_has_identity(file, module->build_id)))
            symbolizer_add_binary(symbolizer, module, file);
    }
}
