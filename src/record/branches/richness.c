#include "record/branches/richness.h"

#include "base/order.h"
#include "profile/quantity.h"

#include <math.h>

/* docs/benchmarks.md has the speedups that these were chosen by. */
#define MOST_UNSEEN_SHARE 0.005
#define BRANCHES_PER_ROOT_OF_BYTES 1000.0
#define FEWEST_BRANCHES 200000.0
#define MAIN_BINARY_SHARE 0.2

Richness branch_richness(const Profile *profile, ModuleId module)
{
    Richness richness = {.module = module, .unseen_share = 1};
    uint64_t seen_once = 0;
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
    for (size_t i = 0; i < profile->branches.edges->len; i++) {
        const Edge *edge = &g_array_index(profile->branches.edges, Edge, i);
        const Location *from = profile_location(profile, edge->from);
        if (from->module != module)
            continue;
        richness.branches = saturating_add(richness.branches, edge->count);
        richness.distinct++;
        seen_once += edge->count == 1;
        first = MIN(first, from->offset);
        last = MAX(last, from->offset);
    }
    if (richness.branches) {
        richness.code_bytes = last - first + 1;
        richness.unseen_share = (double)seen_once / (double)richness.branches;
    }
    double needed = BRANCHES_PER_ROOT_OF_BYTES * sqrt((double)richness.code_bytes);
    richness.branches_needed = (uint64_t)MAX(needed, FEWEST_BRANCHES);
    richness.progress = MIN((double)richness.branches / (double)richness.branches_needed,
                            MOST_UNSEEN_SHARE / MAX(richness.unseen_share, MOST_UNSEEN_SHARE));
    richness.is_enough = richness.progress >= 1;
    return richness;
}

DEFINE_DESCENDING(most_branches_first, Richness, branches)

GArray *branch_richness_of_main_binaries(const Profile *profile)
{
    g_autofree double *branches = g_new0(double, profile->modules->len + 1);
    double total = 0;
    double most = 0;
    for (size_t i = 0; i < profile->branches.edges->len; i++) {
        const Edge *edge = &g_array_index(profile->branches.edges, Edge, i);
        ModuleId module = profile_location(profile, edge->from)->module;
        if (profile_module(profile, module)->kind != MODULE_ELF)
            continue;
        branches[module] += (double)edge->count;
        total += (double)edge->count;
        most = MAX(most, branches[module]);
    }
    GArray *judged = g_array_new(FALSE, FALSE, sizeof(Richness));
    for (ModuleId module = 0; most > 0 && module < profile->modules->len; module++) {
        if (branches[module] < MIN(most, MAIN_BINARY_SHARE * total))
            continue;
        Richness richness = branch_richness(profile, module);
        g_array_append_val(judged, richness);
    }
    g_array_sort(judged, most_branches_first);
    return judged;
}

static char *rounded_count(uint64_t count)
{
    double number = (double)count;
    if (number >= 1e6)
        return g_strdup_printf("%.1fM", number / 1e6);
    return number >= 1e4 ? g_strdup_printf("%.0fk", number / 1e3) : g_strdup_printf("%.0f", number);
}

char *richness_describe(const Richness *richness)
{
    g_autofree char *branches = rounded_count(richness->branches);
    g_autofree char *needed = rounded_count(richness->branches_needed);
    QuantityText size = quantity_text(richness->code_bytes, "bytes");
    g_autofree char *need = (double)richness->branches_needed > FEWEST_BRANCHES
                                ? g_strdup_printf("%s of code needs %s", size.text, needed)
                                : g_strdup_printf("any program needs %s", needed);
    return g_strdup_printf("%s: %s branches (%s), and about %.2f%% of further "
                           "ones would be new (at most %.1f%%)",
                           richness->is_enough ? "rich enough" : "still thin", branches, need,
                           100 * richness->unseen_share, 100 * MOST_UNSEEN_SHARE);
}
