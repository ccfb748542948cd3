#include "rewrite/map_back.h"

/* Old code is where it was. */
static uint64_t original_of(const Origin *origin, uint64_t address)
{
    const OriginRun *run = origin_find(origin, address);
    return run ? run->original + (address - run->address) : address;
}

/* A run's last instruction may be longer or shorter than it was, but it starts where it did. */
static void map_range_back(const Origin *origin, AddressPair range, CodeProfile *mapped)
{
    const OriginRun *run = origin_find(origin, range.from);
    const OriginRun *last = origin_find(origin, range.to);
    if (!run && !last)
        code_profile_add(mapped->ranges, range.from, range.to, range.count);
    if (!run || !last)
        return;
    uint64_t start = original_of(origin, range.from);
    for (; run < last && !run[1].is_added_jump; run++) {
        code_profile_add(mapped->ranges, start, run->last_original, range.count);
        start = run[1].original;
        code_profile_add(mapped->branches, run->last_original, start, range.count);
    }
    if (!run->is_added_jump)
        code_profile_add(mapped->ranges, start, original_of(origin, range.to), range.count);
}

CodeProfile *map_back(const CodeProfile *profile, const Origin *origin)
{
    CodeProfile *mapped = code_profile_new();
    for (size_t i = 0; i < profile->branches->len; i++) {
        AddressPair branch = g_array_index(profile->branches, AddressPair, i);
        uint64_t from = original_of(origin, branch.from);
        uint64_t to = original_of(origin, branch.to);
        bool is_entry_jump = from == branch.from && to != branch.to && from == to;
        if (!is_entry_jump)
            code_profile_add(mapped->branches, from, to, branch.count);
    }
    for (size_t i = 0; i < profile->ranges->len; i++)
        map_range_back(origin, g_array_index(profile->ranges, AddressPair, i), mapped);
    for (size_t i = 0; i < profile->samples->len; i++) {
        AddressPair sample = g_array_index(profile->samples, AddressPair, i);
        code_profile_add(mapped->samples, original_of(origin, sample.from), 0, sample.count);
    }
    return mapped;
}
