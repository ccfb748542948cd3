#include "optimize/rank.h"

#include "base/clock.h"
#include "base/order.h"
#include "deploy/package.h"
#include "optimize/enough.h"
#include "optimize/target.h"
#include "profile/merge.h"
#include "profile/ranking.h"

enum { MOST_RUNS = 50, MOST_SECONDS = 3, REPORT_BYTES = 1 << 20 };

/* Below this share of the time, no rewrite could gain what the speed gate asks for. */
#define SMALLEST_SHARE DEFAULT_MIN_GAIN
#define BUSY_CLIENT_SHARE 0.7

static bool any_has_relocations(const GArray *entries)
{
    for (size_t i = 0; i < entries->len; i++) {
        if (g_array_index(entries, Ranked, i).has_relocations)
            return true;
    }
    return false;
}

/* A client that works hard, or that was linked for this, may be what the user means. */
static bool only_loads_a_server(const Run *run)
{
    if (run->guess != GUESS_CLIENT)
        return false;
    g_autofree char *output = output_tail(run->trial->output, REPORT_BYTES);
    LoadReport report;
    const ChildResult *result = &run->trial->result;
    if (!load_report_parse(output, &report) &&
        result->cpu_seconds > result->wall_seconds * BUSY_CLIENT_SHARE)
        return false;
    g_autoptr(GArray) ranking = rank_choose(run->profile, &(RankOptions){.top = 1}, NULL);
    return ranking && !any_has_relocations(ranking);
}

/* Else a mistyped or crashing command would only seem to have too few samples. */
static bool check_first_run(const Run *run, int output_fd, const Monitor *monitor, GError **error)
{
    if (run_server_failure(run))
        return fail(error, ERROR_FAILED, "%s", run_server_failure(run));
    if (!run->trial->flooded) {
        file_copy_fd(run->trial->output, output_fd, "the output", NULL);
        file_copy_fd(run->trial->errors, output_fd, "the output", NULL);
    }
    bool is_load = only_loads_a_server(run);
    if (is_load)
        monitor_note(monitor, "To optimize the client itself, name it with --binary.");
    if (run->guess == GUESS_SERVER || is_load)
        return fail(error, ERROR_USAGE, "%s", run->advice);
    if (run->advice)
        monitor_note(monitor, "%s", run->advice);
    if (child_succeeded(&run->trial->result))
        return true;
    g_autofree char *failure = run_describe(run);
    if (trial_was_cut_short(run->trial) || run->server)
        return fail(error, ERROR_FAILED, "%s", failure);
    monitor_warn(monitor, "%s", failure);
    return true;
}

Profile *rank_record(const OptimizeOptions *options, int output_fd, GError **error)
{
    RunnerOptions folders = {NULL, options->children, options->scratch_parent, options->monitor};
    g_autoptr(Runner) runner = runner_new(&folders, error);
    if (!runner)
        return NULL;
    Workload workload = options_workload(options);
    RecorderOptions recorder = {0};
    g_autoptr(Profile) sum = profile_new();
    double deadline = monotonic_seconds() + MOST_SECONDS;
    for (int count = 0; count < MOST_RUNS; count++) {
        RunRequest request = {&workload, .guesses = count == 0 && options->advises,
                              .recorder = &recorder};
        g_autoptr(Run) run = run_workload(runner, &request, error);
        if (!run || (count == 0 && !check_first_run(run, output_fd, options->monitor, error)))
            return NULL;
        if (run->profile)
            profile_merge(sum, run->profile, &(MergeOptions){.without_ids = true});
        if (profile_is_enough_to_rank(sum) || monotonic_seconds() > deadline)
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

static bool judge_file(Ranked *entry, const RankOptions *options, GError **error)
{
    const Monitor *monitor = options->monitor;
    if (!g_file_test(entry->path, G_FILE_TEST_IS_REGULAR)) {
        entry->reason = "the file is not here; name its copy with --binary";
        return true;
    }
    g_autoptr(GError) cause = NULL;
    g_autoptr(Target) target = target_open(entry->path, monitor, &cause);
    if (!target) {
        entry->reason = "the file cannot be read";
        return monitor_keep_going(monitor, error);
    }
    target_judge_by_bolt(target, options->bolt, monitor);
    bool is_eligible = target->eligibility == ELIGIBLE;
    entry->choice = is_eligible ? CHOICE_CHOSEN : CHOICE_INELIGIBLE;
    entry->reason = is_eligible ? NULL : eligibility_reason(target->eligibility);
    g_autoptr(ElfFile) original = is_eligible ? elf_file_open(target->original, NULL) : NULL;
    entry->has_relocations = original && eligibility_has_relocations(original);
    return true;
}

/* One entry for each path: two builds of it, or the pieces of JIT code, are one line to a user. */
static GArray *list_by_path(const Profile *profile)
{
    g_autoptr(GArray) ranks = rank_modules(profile);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Ranked));
    for (size_t i = 0; i < ranks->len; i++) {
        const ModuleRank *rank = &g_array_index(ranks, ModuleRank, i);
        const Module *module = profile_module(profile, rank->module);
        const char *path = module->kind == MODULE_JIT ? "[jit]" : module->path;
        size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, path));
        if (place == 0) {
            Ranked entry = {path, .choice = CHOICE_PASSED_OVER, .reason = why_not_a_file(module)};
            place = g_array_append_val(entries, entry)->len;
            g_hash_table_insert(places, (void *)path, GSIZE_TO_POINTER(place));
        }
        g_array_index(entries, Ranked, place - 1).samples += rank->samples;
        g_array_index(entries, Ranked, place - 1).branches += rank->branches;
    }
    return entries;
}

DEFINE_DESCENDING(compare_samples, Ranked, samples)

static bool is_hot(const Ranked *entry, double total_samples)
{
    bool share_is_known = binary_is_enough_to_rank((uint64_t)total_samples, 0);
    return binary_is_enough_to_rank(entry->samples, entry->branches) &&
           (entry->share >= SMALLEST_SHARE || !share_is_known);
}

static void set_aside(Ranked *entry, Choice choice, const char *reason)
{
    entry->choice = choice;
    entry->reason = reason;
}

/* All that are eligible are marked as chosen so far. */
static void keep_top(GArray *entries, const RankOptions *options)
{
    bool prefers_relocations = any_has_relocations(entries);
    size_t chosen = 0;
    for (size_t i = 0; i < entries->len; i++) {
        Ranked *entry = &g_array_index(entries, Ranked, i);
        if (entry->choice == CHOICE_INELIGIBLE && chosen == options->top)
            entry->choice = CHOICE_PASSED_OVER;
        if (entry->choice != CHOICE_CHOSEN)
            continue;
        g_autofree char *package = options->is_for_deployment ? package_owning(entry->path) : NULL;
        if (package)
            set_aside(entry, CHOICE_ON_REQUEST, "a package owns it, and other programs may use it");
        else if (prefers_relocations && !entry->has_relocations)
            set_aside(entry, CHOICE_ON_REQUEST, "files linked with relocations come first");
        else if (chosen == options->top)
            set_aside(entry, CHOICE_ON_REQUEST, "beyond --top");
        else
            chosen++;
    }
}

GArray *rank_choose(const Profile *profile, const RankOptions *options, GError **error)
{
    g_autoptr(GArray) entries = list_by_path(profile);
    g_array_sort(entries, compare_samples);
    double total = 0;
    for (size_t i = 0; i < entries->len; i++)
        total += (double)g_array_index(entries, Ranked, i).samples;

    for (size_t i = 0; i < entries->len; i++) {
        Ranked *entry = &g_array_index(entries, Ranked, i);
        entry->share = total > 0 ? (double)entry->samples / total : 0;
        if (entry->reason)
            continue;
        if (!is_hot(entry, total))
            entry->reason = "too few samples";
        else if (!judge_file(entry, options, error))
            return NULL;
    }
    keep_top(entries, options);
    return g_steal_pointer(&entries);
}
