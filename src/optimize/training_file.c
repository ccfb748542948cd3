#include "optimize/training_file.h"

#include "optimize/enough.h"
#include "optimize/lineage.h"

void training_clear(Training *training)
{
    g_clear_pointer(&training->profile, code_profile_free);
    g_clear_pointer(&training->optimized, elf_file_unref);
    g_clear_pointer(&training->obstacle, g_free);
}

/* Sets `path` to the earlier candidate that the profile may be of, or to NULL. */
static bool find_optimized(const Testbed *testbed, const Member *member, const Profile *profile,
                           char **path, GError **error)
{
    Store *store = testbed->options->store;
    g_autofree char *fetched = g_build_filename(member->folder, "profiled", NULL);
    bool found = false;
    if (store && !lineage_fetch_profiled(store, profile, member->original, fetched, &found, error))
        return false;
    *path = g_strdup(found ? fetched : member->deployed);
    return true;
}

static ElfFile *open_optimized(const char *path)
{
    g_autoptr(ElfFile) file = path ? elf_file_open(path, NULL) : NULL;
    return file && eligibility_is_optimized(file) ? g_steal_pointer(&file) : NULL;
}

static bool explain_mismatch(const Member *member, const Profile *profile, GError **error)
{
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        const Module *module = profile_module(profile, id);
        g_autofree char *name = g_path_get_basename(module->path);
        if (!g_str_equal(name, member->name))
            continue;
        if (!module->build_id)
            return fail(error, ERROR_FAILED,
                        "the profile has no build id for %s, so it may be of another build; "
                        "record it with build ids",
                        module->path);
        if (!elf_file_has_identity(member->elf, module->build_id))
            return fail(error, ERROR_FAILED,
                        "the profile is of another build of %s (%s, not %s); record this one",
                        member->name, module->build_id, elf_file_identity(member->elf));
    }
    return fail(error, ERROR_FAILED, "the profile has nothing of %s; record a run that uses it",
                member->target->path);
}

static void encode(Training *training, const Profile *profile, ElfFile *profiled, LayoutBasis basis,
                   const Member *member, const Monitor *monitor)
{
    bool by_branches = basis == BY_BRANCHES;
    training->source = by_branches ? "branches" : "samples";
    training->profile = code_profile_from_profile(profile, profiled);
    training->optimized = profiled == member->elf ? NULL : elf_file_ref(profiled);
    if (!by_branches) {
        g_array_set_size(training->profile->branches, 0);
        g_array_set_size(training->profile->ranges, 0);
    }
    Sufficiency sufficiency = profile_sufficiency(profile, profiled, basis);
    if (sufficiency.progress < 1)
        monitor_warn(monitor, "a longer recording would give %s a better profile; it has %s",
                     member->name, sufficiency.text);
}

bool training_from_profile(const Testbed *testbed, const Member *member, const Profile *profile,
                           Training *training, GError **error)
{
    const OptimizeOptions *options = testbed->options;
    g_autofree char *path = NULL;
    if (options->profile && !find_optimized(testbed, member, profile, &path, error))
        return false;
    g_autoptr(ElfFile) optimized = open_optimized(path);
    BoltCoverage own = bolt_coverage(profile, member->elf);
    BoltCoverage other = optimized ? bolt_coverage(profile, optimized) : (BoltCoverage){0};
    /* The daemon has judged its profile by its own settings, and training says so itself. */
    const Monitor *monitor = options->profile && options->advises ? testbed->monitor : NULL;
    if (g_strcmp0(options->source, "samples") != 0 && (own.branches > 0 || other.branches > 0)) {
        encode(training, profile, other.branches > own.branches ? optimized : member->elf,
               BY_BRANCHES, member, monitor);
        return true;
    }
    if (own.samples == 0 && other.samples == 0)
        return explain_mismatch(member, profile, error);
    if (g_strcmp0(options->source, "branches") == 0)
        return fail(error, ERROR_FAILED, "the profile has no branches of %s; use record --branches",
                    member->name);
    encode(training, profile, other.samples > own.samples ? optimized : member->elf, BY_SAMPLES,
           member, monitor);
    return true;
}
