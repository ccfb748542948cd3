/* BOLT's input from a profile that was recorded elsewhere, or a moment ago. */
#include "optimize/training.h"

#include "formats/bolt/bolt_input.h"
#include "optimize/eligibility.h"

#include <inttypes.h>

/* Below this many, address samples have been seen to make large programs slower. */
enum { THIN_SAMPLES = 5000 };

/* The earlier candidate that the profile may be of, or NULL. */
static ElfFile *open_optimized(const Job *job)
{
    const OptimizeOptions *options = job->options;
    g_autoptr(ElfFile) file =
        elf_file_open(options->optimized ? options->optimized : options->path, NULL);
    return file && eligibility_of(file) == INELIGIBLE_OPTIMIZED ? g_steal_pointer(&file) : NULL;
}

static bool explain_mismatch(const Job *job, const Profile *profile, GError **error)
{
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        const Module *module = profile_module(profile, id);
        g_autofree char *name = g_path_get_basename(module->path);
        if (!g_str_equal(name, job->name))
            continue;
        if (!module->build_id)
            return fail(error, ERROR_FAILED,
                        "the profile has no build id for %s, so it may be of another build; "
                        "record it with build ids",
                        module->path);
        if (!elf_file_has_identity(job->elf, module->build_id))
            return fail(error, ERROR_FAILED,
                        "the profile is of another build of %s (%s, not %s); record this one",
                        job->name, module->build_id, elf_file_identity(job->elf));
    }
    return fail(error, ERROR_FAILED, "the profile has nothing of %s; record a run that uses it",
                job->options->path);
}

bool train_from_profile(Job *job, const Profile *profile, Training *training, GError **error)
{
    g_autoptr(ElfFile) optimized = open_optimized(job);
    BoltCoverage own = bolt_coverage(profile, job->elf);
    BoltCoverage other = optimized ? bolt_coverage(profile, optimized) : (BoltCoverage){0};
    bool wants_samples = g_strcmp0(job->options->source, "samples") == 0;

    training->source = "branches";
    if (!wants_samples && other.branches > own.branches) {
        training_set(training, TRAINING_ADDRESS_PAIRS, bolt_encode_branches(profile, optimized));
        training->file.optimized =
            job->options->optimized ? job->options->optimized : job->options->path;
        return true;
    }
    if (!wants_samples && own.branches > 0)
        return training_set(training, TRAINING_ADDRESS_PAIRS,
                            bolt_encode_branches(profile, job->elf));

    training->source = "samples";
    if (own.samples == 0 && other.samples == 0)
        return explain_mismatch(job, profile, error);
    if (own.samples == 0 || g_strcmp0(job->options->source, "branches") == 0)
        return fail(error, ERROR_FAILED,
                    "the profile has no branches of %s%s; use record --branches", job->name,
                    own.samples ? "" : ", and only those map back to its original");
    if (own.samples < THIN_SAMPLES)
        monitor_warn(job->monitor, "%" PRIu64 " address samples of %s are a thin profile",
                     own.samples, job->name);
    return training_set(training, TRAINING_SAMPLES, bolt_encode_samples(profile, job->elf));
}
