#include "optimize/builds.h"

#include "base/file.h"
#include "deploy/deploy.h"
#include "rewrite/elf/origin.h"
#include "store/attempts.h"

static ElfFile *open_if(const char *path, const char *identity)
{
    g_autoptr(ElfFile) file = elf_file_open(path, NULL);
    return file && elf_file_has_identity(file, identity) ? g_steal_pointer(&file) : NULL;
}

ElfFile *builds_find_given(const BuildSources *sources, const char *identity)
{
    ElfFile *file = NULL;
    for (char *const *path = sources->files; path && *path && !file; path++)
        file = open_if(*path, identity);
    return file;
}

/* Sets `hash` to that of a file which the store still has, or leaves it NULL. */
static bool find_stored_hash(Store *store, const char *identity, char **hash, GError **error)
{
    const AttemptQuery queries[] = {{.candidate_build_id = identity},
                                    {.original_build_id = identity}};
    for (size_t i = 0; i < G_N_ELEMENTS(queries) && !*hash; i++) {
        g_autoptr(GPtrArray) attempts = store_find_attempts(store, &queries[i], error);
        if (!attempts)
            return false;
        for (size_t j = 0; j < attempts->len && !*hash; j++) {
            const Attempt *attempt = attempts->pdata[j];
            const char *known =
                queries[i].candidate_build_id ? attempt->candidate_hash : attempt->original_hash;
            /* In a fleet, only a worker's attempt has a candidate; a host's could name any blob. */
            if (attempt->candidate_hash && file_is_hash(known) && store_has_file(store, known))
                *hash = g_strdup(known);
        }
    }
    return true;
}

bool builds_are_stored(Store *store, const char *identity)
{
    g_autofree char *hash = NULL;
    return find_stored_hash(store, identity, &hash, NULL) && hash;
}

bool builds_store_made(Store *store, const char *identity, ElfFile *original)
{
    AttemptQuery query = {.original_build_id = elf_file_identity(original),
                          .candidate_build_id = identity,
                          .limit = 1};
    g_autoptr(GPtrArray) attempts = store ? store_find_attempts(store, &query, NULL) : NULL;
    return attempts && attempts->len > 0;
}

static bool fetch(Store *store, const char *identity, const char *folder, ElfFile **file,
                  GError **error)
{
    g_autofree char *hash = NULL;
    if (!find_stored_hash(store, identity, &hash, error))
        return false;
    g_autofree char *path = hash ? g_build_filename(folder, hash, NULL) : NULL;
    if (path && !store_fetch_file(store, hash, path, 0644, error))
        return false;
    *file = path ? open_if(path, identity) : NULL;
    return true;
}

/* While a candidate is deployed at its path, the state folder has the original. */
static ElfFile *find_replaced(const Module *module)
{
    g_autoptr(Deployment) deployment = NULL;
    if (!g_path_is_absolute(module->path) ||
        !deploy_find(NULL, module->path, NULL, &deployment, NULL) || !deployment)
        return NULL;
    return open_if(deployment->original, module->build_id);
}

static ElfFile *search(const SymbolizerOptions *options, const Module *module)
{
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(options);
    return find_replaced(module) ?: symbolizer_find_binary(symbolizer, module);
}

ElfFile *builds_find(const BuildSources *sources, const Module *module, const char *folder,
                     GError **error)
{
    ElfFile *file = builds_find_given(sources, module->build_id);
    if (!file && sources->store && !fetch(sources->store, module->build_id, folder, &file, error))
        return NULL;
    if (!file && sources->search)
        file = search(sources->search, module);
    if (!file)
        set_error(error, ERROR_NOT_FOUND, "that file is neither here nor in the store%s",
                  sources->search
                      ? ", and debuginfod has not got it; name it with --profiled-binary"
                      : "");
    return file;
}

ElfImage *builds_image_of(const ElfFile *file, GError **error)
{
    g_autoptr(GBytes) content = elf_file_read(file, 0, elf_file_size(file));
    if (content)
        return image_parse(content, error);
    set_error(error, ERROR_FAILED, "cannot read %s", elf_file_path(file));
    return NULL;
}

char *builds_origin_of(const ElfFile *file)
{
    GElf_Shdr header;
    g_autoptr(ElfImage) image =
        elf_file_section(file, ORIGIN_SECTION, &header) ? builds_image_of(file, NULL) : NULL;
    g_auto(Origin) origin = {0};
    return image && origin_read(image, &origin, NULL) ? g_strdup(origin.identity) : NULL;
}
