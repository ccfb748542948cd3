#include "views/moved_binaries.h"

#include <sys/stat.h>

/* `refused` is the status of a file that will not do under any name, or NULL. */
static bool is_usable(const char *path, const struct stat *refused)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           !(refused && status.st_dev == refused->st_dev && status.st_ino == refused->st_ino);
}

char *moved_binary_path(const SourceOptions *options, const Module *module, const RecordedRun *run,
                        GError **error)
{
    const char *path = module->path;
    struct stat own;
    g_autoptr(GError) doubt = NULL;
    bool is_refused =
        !module->build_id && stat(path, &own) == 0 && !recorded_run_allows(run, path, &doubt);
    const struct stat *refused = is_refused ? &own : NULL;
    g_autofree char *moved = source_substitute(options, path);
    if (is_usable(moved, refused))
        return g_steal_pointer(&moved);
    for (const char *tail = *path ? path : NULL; tail; tail = strchr(tail + 1, '/')) {
        for (GStrv root = options->directories; root && *root; root++) {
            g_autofree char *candidate = g_build_filename(*root, tail, NULL);
            if (is_usable(candidate, refused))
                return g_steal_pointer(&candidate);
        }
    }
    if (!is_refused)
        return g_steal_pointer(&moved);
    set_error(error, ERROR_NOT_FOUND,
              "%s; name a folder with a copy of the recorded file by --source-dir", doubt->message);
    return NULL;
}

void moved_binaries_offer(const SourceOptions *options, const Profile *profile,
                          Symbolizer *symbolizer)
{
    if (!options->substitutions && !options->directories)
        return;
    RecordedRun run = recorded_run_of(profile);
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        const Module *module = profile_module(profile, id);
        if (module->kind != MODULE_ELF)
            continue;
        g_autofree char *path = moved_binary_path(options, module, &run, NULL);
        g_autoptr(ElfFile) file =
            !path || g_str_equal(path, module->path) ? NULL : elf_file_open(path, NULL);
        if (file && (!module->build_id || elf_file_has_identity(file, module->build_id)))
            symbolizer_add_binary(symbolizer, module, file);
    }
}
