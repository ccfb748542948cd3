#include "optimize/enough.h"

#include "formats/bolt/bolt_input.h"
#include "profile/totals.h"
#include "record/branches/richness.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* Samples are wanted in proportion to the code: thin ones have made large programs slower. */
    CODE_BYTES_PER_SAMPLE = 32,
    FEWEST_SAMPLES = 10000,
    MOST_SAMPLES = 500000,

    SAMPLES_TO_RANK = 300,
    SAMPLES_OF_A_RANKED_BINARY = 10,
    BRANCHES_OF_A_RANKED_BINARY = 10000,
};

static Sufficiency judge_samples(const Profile *profile, ElfFile *binary)
{
    GElf_Shdr text = {0};
    elf_file_section(binary, ".text", &text);
    uint64_t wanted = CLAMP(text.sh_size / CODE_BYTES_PER_SAMPLE, FEWEST_SAMPLES, MOST_SAMPLES);
    uint64_t samples = bolt_coverage(profile, binary).samples;
    Sufficiency sufficiency = {.progress = (double)samples / (double)wanted};
    snprintf(sufficiency.text, sizeof sufficiency.text,
             "%" PRIu64 " samples, where %" PRIu64 " bytes of code call for %" PRIu64, samples,
             text.sh_size, wanted);
    return sufficiency;
}

static Sufficiency judge_branches(const Profile *profile, ElfFile *binary)
{
    Richness richest = {0};
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        if (!build_ids_equal(profile_module(profile, id)->build_id, elf_file_identity(binary)))
            continue;
        Richness richness = branch_richness(profile, id);
        if (richness.branches > richest.branches)
            richest = richness;
    }
    if (richest.branches == 0)
        return (Sufficiency){.text = "no branches yet"};
    Sufficiency sufficiency = {richest.is_enough ? 1 : CLAMP(richest.progress, 0.01, 0.99)};
    g_autofree char *text = richness_describe(&richest);
    g_strlcpy(sufficiency.text, text, sizeof sufficiency.text);
    return sufficiency;
}

Sufficiency profile_sufficiency(const Profile *profile, ElfFile *binary, LayoutBasis basis)
{
    return basis == BY_BRANCHES ? judge_branches(profile, binary) : judge_samples(profile, binary);
}

bool profile_is_enough_to_rank(const Profile *profile)
{
    return totals_sample_count(profile) >= SAMPLES_TO_RANK;
}

/* Look-ahead samples slowly, so a short recording can be rich in branches and have few samples. */
bool binary_is_enough_to_rank(uint64_t samples, uint64_t branches)
{
    return samples >= SAMPLES_OF_A_RANKED_BINARY || branches >= BRANCHES_OF_A_RANKED_BINARY;
}
