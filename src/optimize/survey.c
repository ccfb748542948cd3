#include "optimize/survey.h"

#include "base/clock.h"
#include "deploy/deploy.h"
#include "optimize/eligibility.h"
#include "optimize/job.h"
#include "optimize/recording.h"
#include "profile/merge.h"
#include "profile/ranking.h"
#include "profile/totals.h"

enum {
    WANTED_SAMPLES = 300,
    MOST_RUNS = 50,
    MOST_SECONDS = 3,
    FEWEST_SAMPLES = 10,
    FEWEST_BRANCHES = 10000,
};
/* Below this share of the time, no rewrite could gain what the speed gate asks for. */
static const double SMALLEST_SHARE = 0.03;

/* Else a mistyped or crashing command would only seem to have too few samples. */
static bool check_first_run(const Trial *trial, const Monitor *monitor, GError **error)
{
    if (child_succeeded(&trial->result))
        return true;
    g_autofree char *failure = explain_failed_run(trial);
    if (trial_was_cut_short(trial))
        return fail(error, ERROR_FAILED, "%s", failure);
    monitor_warn(monitor, "%s", failure);
    return true;
}

Profile *survey_record(const OptimizeOptions *options, int output_fd, GError **error)
{
    const char *folder = options->scratch_parent ? options->scratch_parent : g_get_tmp_dir();
    char *const *argv = options->workload ? options->workload : options->bench;
    TrialCommand command = command_of(options, argv, folder);
    g_autoptr(Profile) sum = profile_new();
    double deadline = monotonic_seconds() + MOST_SECONDS;
    for (int run = 0; run < MOST_RUNS; run++) {
        g_autoptr(Trial) trial = trial_new(&command, NULL, error);
        if (!trial)
            return NULL;
        if (run == 0)
            trial->options.output_fd = trial->options.error_fd = output_fd;
        g_autoptr(Profile) profile =
            record_trial(trial, &(RecorderOptions){0}, options->monitor, error);
        if (!profile || (run == 0 && !check_first_run(trial, options->monitor, error)))
            return NULL;
        profile_merge(sum, profile, &(MergeOptions){.without_ids = true});
        if (totals_sample_count(sum) >= WANTED_SAMPLES || monotonic_seconds() > deadline)
            break;
    }
    return g_steal_pointer(&sum);
}

static const char *why_not_a_file(const Module *module)
{
    switch (module->kind) {
    case MODULE_ELF:
        return NULL;
    case MODULE_KERNEL:
    case MODULE_VDSO:
        return "kernel code";
    case MODULE_ANONYMOUS:
    case MODULE_JIT:
        return "anonymous or JIT code";
    default:
        return "not in a known file";
    }
}

/* A deployed file is judged by its original, from which it would be optimized again. */
static bool judge_file(Surveyed *entry, const Monitor *monitor, GError **error)
{
    g_autoptr(Deployment) deployment = NULL;
    if (!g_file_test(entry->path, G_FILE_TEST_IS_REGULAR)) {
        entry->reason = "the file is not here; name its copy with --binary";
        return true;
    }
    if (!deploy_find(NULL, entry->path, monitor, &deployment, error))
        return false;
    Eligibility eligibility;
    if (!eligibility_of_path(deployment ? deployment->original : entry->path, &eligibility, NULL)) {
        entry->reason = "the file cannot be read";
        return true;
    }
    entry->standing = eligibility == ELIGIBLE ? STANDING_CHOSEN : STANDING_INELIGIBLE;
    entry->reason = eligibility == ELIGIBLE ? NULL : eligibility_reason(eligibility);
    return true;
}

/* One entry for each path: two builds of it, or the pieces of JIT code, are one line to a user. */
static GArray *list_by_path(const Profile *profile)
{
    g_autoptr(GArray) ranks = rank_modules(profile);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Surveyed));
    for (size_t i = 0; i < ranks->len; i++) {
        const ModuleRank *rank = &g_array_index(ranks, ModuleRank, i);
        const Module *module = profile_module(profile, rank->module);
        const char *path = module->kind == MODULE_JIT ? "[jit]" : module->path;
        size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, path));
        if (place == 0) {
            Surveyed entry = {path, .standing = STANDING_PASSED_OVER, why_not_a_file(module)};
            place = g_array_append_val(entries, entry)->len;
            g_hash_table_insert(places, (void *)path, GSIZE_TO_POINTER(place));
        }
        g_array_index(entries, Surveyed, place - 1).samples += rank->samples;
        g_array_index(entries, Surveyed, place - 1).branches += rank->branches;
    }
    return entries;
}

static int compare_samples(const void *left_entry, const void *right_entry)
{
    const Surveyed *left = left_entry;
    const Surveyed *right = right_entry;
    return (left->samples < right->samples) - (left->samples > right->samples);
}

/* Look-ahead samples slowly, so a short recording can be rich in branches and have few samples. */
static bool is_hot(const Surveyed *entry, double total_samples)
{
    bool has_share = entry->share >= SMALLEST_SHARE;
    if (entry->branches >= FEWEST_BRANCHES)
        return has_share || total_samples < FEWEST_SAMPLES;
    return has_share && entry->samples >= FEWEST_SAMPLES;
}

GArray *survey_choose(const Profile *profile, size_t top, const Monitor *monitor, GError **error)
{
    g_autoptr(GArray) entries = list_by_path(profile);
    g_array_sort(entries, compare_samples);
    double total = 0;
    for (size_t i = 0; i < entries->len; i++)
        total += (double)g_array_index(entries, Surveyed, i).samples;

    size_t chosen = 0;
    for (size_t i = 0; i < entries->len; i++) {
        Surveyed *entry = &g_array_index(entries, Surveyed, i);
        entry->share = total > 0 ? (double)entry->samples / total : 0;
        if (entry->reason)
            continue;
        if (!is_hot(entry, total))
            entry->reason = "too few samples";
        else if (chosen == top)
            entry->reason = "beyond --top";
        else if (!judge_file(entry, monitor, error))
            return NULL;
        chosen += entry->standing == STANDING_CHOSEN;
    }
    return g_steal_pointer(&entries);
}
