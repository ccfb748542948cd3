#include "profile/ranking.h"

#include "profile/totals.h"

static int compare_ranks(const void *left_rank, const void *right_rank)
{
    const ModuleRank *left = left_rank;
    const ModuleRank *right = right_rank;
    if (left->samples != right->samples)
        return left->samples > right->samples ? -1 : 1;
    return (left->branches < right->branches) - (left->branches > right->branches);
}

static ModuleRank *rank_of(GArray *ranks, const Profile *profile, LocationId location)
{
    return &g_array_index(ranks, ModuleRank, profile_location(profile, location)->module);
}

GArray *rank_modules(const Profile *profile)
{
    GArray *ranks = g_array_new(FALSE, TRUE, sizeof(ModuleRank));
    for (ModuleId id = 0; id < profile->modules->len; id++)
        g_array_append_vals(ranks, &(ModuleRank){.module = id}, 1);

    MetricId metric = totals_default_metric(profile);
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        size_t depth;
        const LocationId *stack = profile_stack(profile, sample->stack, &depth);
        if (sample->metric != metric || depth == 0)
            continue;
        ModuleRank *rank = rank_of(ranks, profile, stack[0]);
        rank->samples = saturating_add(rank->samples, sample->count);
    }
    for (size_t i = 0; i < profile->branches.edges->len; i++) {
        const Edge *branch = &g_array_index(profile->branches.edges, Edge, i);
        ModuleRank *rank = rank_of(ranks, profile, branch->from);
        rank->branches = saturating_add(rank->branches, branch->count);
    }

    g_array_sort(ranks, compare_ranks);
    size_t used = 0;
    while (used < ranks->len &&
           compare_ranks(&g_array_index(ranks, ModuleRank, used), &(ModuleRank){0}))
        used++;
    return g_array_set_size(ranks, used);
}
