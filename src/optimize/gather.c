#include "optimize/gather.h"

#include "profile/grouping.h"
#include "profile/ranking.h"
#include "rewrite/elf/origin.h"
#include "rewrite/eligibility.h"
#include "rewrite/map_back.h"
#include "rewrite/match/match.h"

/* Releases that are years apart keep far more than this, and unrelated programs far less. */
#define LEAST_MATCHED_SHARE 0.3

typedef struct {
    const Profile *profile;
    const GatherRequest *request;
    const char *name;
    ElfFile *deployed;
    Gathered *gathered;
} Gathering;

void gathered_clear(Gathered *gathered)
{
    g_clear_pointer(&gathered->code, code_profile_free);
    g_clear_pointer(&gathered->used, g_ptr_array_unref);
    g_clear_pointer(&gathered->bolt_output, elf_file_unref);
}

/* libfoo.so.1.2 and libfoo.so.1.3 are one name. */
static bool have_one_name(const char *left, const char *right)
{
    left = path_last_part(left);
    right = path_last_part(right);
    const char *suffix = strstr(left, ".so.");
    return suffix ? strncmp(left, right, suffix + strlen(".so.") - left) == 0
                  : g_str_equal(left, right);
}

static bool is_deployed_file(const Gathering *gathering, const char *identity)
{
    return gathering->deployed && elf_file_has_identity(gathering->deployed, identity);
}

static bool is_rewrite_at_its_path(const Gathering *gathering, const Module *module)
{
    g_autoptr(ElfFile) file =
        gathering->request->sources->search ? elf_file_open(module->path, NULL) : NULL;
    g_autofree char *origin = file ? builds_origin_of(file) : NULL;
    return origin && elf_file_has_identity(file, module->build_id) &&
           elf_file_has_identity(gathering->request->file, origin);
}

static bool is_related(const Gathering *gathering, const Module *module)
{
    const GatherRequest *request = gathering->request;
    if (elf_file_has_identity(request->file, module->build_id) ||
        have_one_name(module->path, request->path) || is_deployed_file(gathering, module->build_id))
        return true;
    g_autoptr(ElfFile) given = builds_find_given(request->sources, module->build_id);
    return given || builds_store_made(request->sources->store, module->build_id, request->file) ||
           is_rewrite_at_its_path(gathering, module);
}

static ElfFile *find_file(const Gathering *gathering, const Module *module, GError **error)
{
    const GatherRequest *request = gathering->request;
    if (elf_file_has_identity(request->file, module->build_id))
        return elf_file_ref(request->file);
    if (is_deployed_file(gathering, module->build_id))
        return elf_file_ref(gathering->deployed);
    return builds_find(request->sources, module, request->folder, error);
}

static CodeProfile *match_to_request(const Gathering *gathering, const CodeProfile *code,
                                     ElfFile *file, GError **error)
{
    const GatherRequest *request = gathering->request;
    g_autoptr(ElfImage) old = builds_image_of(file, error);
    g_autoptr(ElfImage) new = old ? builds_image_of(request->file, error) : NULL;
    double share = 0;
    g_autoptr(CodeProfile) matched = new ? match_profile(code, old, new, &share, error) : NULL;
    if (!matched)
        return NULL;
    if (share < LEAST_MATCHED_SHARE) {
        set_error(error, ERROR_FAILED,
                  "only %.0f%% of it matches, so that is an unrelated program, or one that was "
                  "compiled very differently; record this one",
                  100 * share);
        return NULL;
    }
    monitor_note(request->monitor, "%.1f%% of the profile of the build %s matches this %s",
                 100 * share, elf_file_identity(file), gathering->name);
    return g_steal_pointer(&matched);
}

/* Replaces `code` and `file`, which are of a rewrite, by those of its original. */
static bool go_to_original(const Gathering *gathering, const Module *module, CodeProfile **code,
                           ElfFile **file, GError **error)
{
    g_autoptr(ElfImage) image = builds_image_of(*file, error);
    g_auto(Origin) origin = {0};
    if (!image || !origin_read(image, &origin, error))
        return false;
    Module wanted = {MODULE_ELF, module->path, origin.identity, module->root};
    ElfFile *original = find_file(gathering, &wanted, error);
    if (!original) {
        g_prefix_error(error, "it is a rewrite of the build %s, and ", origin.identity);
        return false;
    }
    monitor_note(gathering->request->monitor,
                 "the profile of the optimized %s is mapped back to its original", gathering->name);
    g_autoptr(CodeProfile) of_rewrite = *code;
    *code = map_back(of_rewrite, &origin);
    elf_file_unref(*file);
    *file = original;
    return true;
}

static bool note_bolt_output(const Gathering *gathering, ElfFile *file, GError **error)
{
    const GatherRequest *request = gathering->request;
    const char *identity = elf_file_identity(file);
    if (!is_deployed_file(gathering, identity) &&
        !builds_store_made(request->sources->store, identity, request->file))
        return fail(error, ERROR_UNSUPPORTED,
                    "it is BOLT's own output, which does not say what it was made from; record "
                    "the original");
    if (!gathering->gathered->bolt_output)
        gathering->gathered->bolt_output = elf_file_ref(file);
    return true;
}

static bool add_module(const Gathering *gathering, ModuleId id, ElfFile *recorded, GError **error)
{
    const Module *module = profile_module(gathering->profile, id);
    ElfFile *wanted = gathering->request->file;
    g_autoptr(ElfFile) file = elf_file_ref(recorded);
    g_autoptr(CodeProfile) code = code_profile_from_module(gathering->profile, id, file);
    GElf_Shdr header;
    if (file != wanted && eligibility_is_optimized(file)) {
        if (!elf_file_section(file, ORIGIN_SECTION, &header))
            return note_bolt_output(gathering, file, error);
        if (!go_to_original(gathering, module, &code, &file, error))
            return false;
    }
    g_autoptr(CodeProfile) matched = NULL;
    if (file != wanted && !(matched = match_to_request(gathering, code, file, error)))
        return false;
    code_profile_append(gathering->gathered->code, matched ?: code);
    if (module->build_id)
        g_ptr_array_add(gathering->gathered->used, elf_file_ref(recorded));
    return true;
}

static bool add_identified(const Gathering *gathering, ModuleId id, GError **error)
{
    const Module *module = profile_module(gathering->profile, id);
    g_autoptr(ElfFile) file = find_file(gathering, module, error);
    if (file && add_module(gathering, id, file, error))
        return true;
    g_prefix_error(error, "the profile is of another build of %s (%s, not %s): ", gathering->name,
                   module->build_id, elf_file_identity(gathering->request->file));
    return false;
}

/* A file that was named as the profiled one comes before the one that the profile is for. */
static const char *given_namesake(const Gathering *gathering, const Module *module)
{
    char *const *files = gathering->request->sources->files;
    for (char *const *path = files; path && *path; path++) {
        if (have_one_name(module->path, *path))
            return *path;
    }
    return files && *files && have_one_name(module->path, gathering->request->path) ? *files : NULL;
}

static bool add_unidentified(const Gathering *gathering, ModuleId id, GError **error)
{
    const GatherRequest *request = gathering->request;
    const Module *module = profile_module(gathering->profile, id);
    const char *given = given_namesake(gathering, module);
    if (!given && !request->sources->trusts_names)
        return fail(error, ERROR_FAILED,
                    "the profile has no build id for %s, so it may be of another build; name the "
                    "recorded file with --binary, or record with build ids",
                    module->path);
    if (!given && gathering->deployed)
        return fail(error, ERROR_FAILED,
                    "the profile has no build id for %s, so it may be of the deployed file or of "
                    "its original; name the recorded one with --profiled-binary",
                    module->path);
    g_autoptr(ElfFile) file = given ? elf_file_open(given, error) : elf_file_ref(request->file);
    if (!file)
        return false;
    monitor_warn(request->monitor, "the profile has no build id for %s, which is taken to be %s",
                 module->path, given ?: request->path);
    bool is_wanted = elf_file_has_identity(request->file, elf_file_identity(file));
    return add_module(gathering, id, is_wanted ? request->file : file, error);
}

static bool is_part(const Gathering *gathering, const Module *module, GHashTable *seen)
{
    if (module->kind != MODULE_ELF ||
        !g_hash_table_add(seen, (char *)(module->build_id ?: module->path)))
        return false;
    if (module->build_id)
        return is_related(gathering, module);
    return have_one_name(module->path, gathering->request->path) ||
           given_namesake(gathering, module);
}

bool gather(const Profile *profile, const GatherRequest *request, Gathered *gathered,
            GError **error)
{
    *gathered = (Gathered){code_profile_new(),
                           g_ptr_array_new_with_free_func((GDestroyNotify)elf_file_unref)};
    g_autoptr(ElfFile) deployed = request->deployed ? elf_file_open(request->deployed, NULL) : NULL;
    Gathering gathering = {profile, request, path_last_part(request->path), deployed, gathered};
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func((GDestroyNotify)g_error_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) ranks = rank_modules(profile);
    size_t parts = 0;
    for (size_t i = 0; i < ranks->len; i++) {
        ModuleId id = g_array_index(ranks, ModuleRank, i).module;
        const Module *module = profile_module(profile, id);
        GError *fault = NULL;
        if (!is_part(&gathering, module, seen))
            continue;
        if ((module->build_id ? add_identified : add_unidentified)(&gathering, id, &fault))
            parts++;
        else
            g_ptr_array_add(faults, fault);
    }
    if (parts == 0 && faults->len > 0)
        return fail(error, ERROR_FAILED, "%s", ((GError *)faults->pdata[0])->message);
    if (parts == 0)
        return fail(error, ERROR_FAILED,
                    "the profile has nothing of %s; record a run that uses it, or name the file "
                    "that was recorded with --profiled-binary",
                    request->path);
    for (size_t i = 0; i < faults->len; i++)
        monitor_warn(request->monitor, "a part is left out, as %s",
                     ((GError *)faults->pdata[i])->message);
    return true;
}
