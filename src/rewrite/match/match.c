#include "rewrite/match/match.h"

#include "rewrite/code/references.h"
#include "rewrite/match/blocks.h"
#include "rewrite/match/flow.h"
#include "rewrite/match/functions.h"

/* A function of the old build that the profile has. */
typedef struct {
    Shape *shapes[SIDES]; /* the new one is NULL if it was not found */
    BlockFlow *flows;     /* of the old one */
    Pairing blocks;
} Profiled;

static void profiled_free(void *item)
{
    Profiled *profiled = item;
    if (!profiled)
        return;
    shape_free(profiled->shapes[OLD]);
    shape_free(profiled->shapes[NEW]);
    g_free(profiled->flows);
    pairing_clear(&profiled->blocks);
    g_free(profiled);
}

typedef struct {
    const Program *programs[SIDES];
    GPtrArray *profiled; /* for each old function; or NULL */
    Pairing functions;
    CodeProfile *result;
} Match;

static Profiled *profiled_at(const Match *match, uint64_t address)
{
    const Function *function = program_function_at(match->programs[OLD], address);
    return function ? match->profiled->pdata[program_index_of(match->programs[OLD], function)]
                    : NULL;
}

static void mark_sources(const Program *program, const GArray *pairs, bool *is_profiled)
{
    for (size_t i = 0; i < pairs->len; i++) {
        const Function *function =
            program_function_at(program, g_array_index(pairs, AddressPair, i).from);
        if (function && function->obstacle != OBSTACLE_PLT)
            is_profiled[program_index_of(program, function)] = true;
    }
}

static Profiled *pair_function(const Match *match, uint32_t old)
{
    Shape *shape = shape_read(match->programs[OLD], old);
    if (!shape)
        return NULL;
    Profiled *profiled = g_new(Profiled, 1);
    *profiled = (Profiled){{shape}, g_new0(BlockFlow, shape->blocks->len)};
    uint32_t new = partner_of(&match->functions, OLD, old);
    if (new != UNPAIRED && (profiled->shapes[NEW] = shape_read(match->programs[NEW], new)))
        profiled->blocks =
            blocks_pair(match->programs, &match->functions, (const Shape *const *)profiled->shapes);
    return profiled;
}

static void pair_all(Match *match, const CodeProfile *profile)
{
    size_t count = match->programs[OLD]->functions->len;
    g_autofree bool *is_profiled = g_new0(bool, count + 1);
    mark_sources(match->programs[OLD], profile->ranges, is_profiled);
    mark_sources(match->programs[OLD], profile->samples, is_profiled);
    match->functions = functions_pair(match->programs, is_profiled);
    for (uint32_t i = 0; i < count; i++)
        g_ptr_array_add(match->profiled, is_profiled[i] ? pair_function(match, i) : NULL);
}

static void read_flows(const Match *match, const GArray *pairs,
                       void (*add)(const Shape *, BlockFlow *, AddressPair))
{
    for (size_t i = 0; i < pairs->len; i++) {
        AddressPair pair = g_array_index(pairs, AddressPair, i);
        const Profiled *profiled = profiled_at(match, pair.from);
        if (profiled)
            add(profiled->shapes[OLD], profiled->flows, pair);
    }
}

static void carry_flows(const Profiled *profiled, CodeProfile *result)
{
    const Shape *const *shapes = (const Shape *const *)profiled->shapes;
    g_autofree BlockFlow *flows = g_new0(BlockFlow, shapes[NEW]->blocks->len);
    for (uint32_t new = 0; new < shapes[NEW]->blocks->len; new ++) {
        uint32_t old = partner_of(&profiled->blocks, NEW, new);
        if (old == UNPAIRED)
            continue;
        const BlockFlow *known = &profiled->flows[old];
        BranchRelation relation = blocks_relate_branches(shapes, old, new);
        flows[new] = (BlockFlow){known->count, 0, true, relation != BRANCH_UNRELATED};
        if (relation != BRANCH_UNRELATED)
            flows[new].taken =
                relation == BRANCH_SAME ? known->taken : MAX(known->count - known->taken, 0);
    }
    flow_infer(shapes[NEW], flows);
    flow_write(shapes[NEW], flows, result);
}

/* The new block for the one that holds `address`, or NO_BLOCK. */
static uint32_t new_block(const Profiled *profiled, uint64_t address)
{
    if (!profiled)
        return NO_BLOCK;
    return partner_of(&profiled->blocks, OLD, shape_block_at(profiled->shapes[OLD], address));
}

/* Each of these gives 0 for what is gone. */
static uint64_t new_block_start(const Match *match, uint64_t address)
{
    const Profiled *profiled = profiled_at(match, address);
    uint32_t block = new_block(profiled, address);
    return block == NO_BLOCK ? 0 : shape_first(profiled->shapes[NEW], block)->address;
}

static uint64_t new_function_start(const Match *match, uint64_t address)
{
    uint32_t new =
        partner_of(&match->functions, OLD, function_starting(match->programs[OLD], address));
    return new == UNPAIRED ? 0 : program_function(match->programs[NEW], new)->code.start;
}

/* The instruction of the same kind that has as many like it before it in its block. */
static uint64_t new_indirect_source(const Profiled *profiled, const Instruction *source)
{
    uint32_t block = new_block(profiled, source->address);
    if (block == NO_BLOCK)
        return 0;
    const Shape *old = profiled->shapes[OLD];
    const Shape *new = profiled->shapes[NEW];
    size_t earlier = 0;
    for (const Instruction *at = shape_first(old, shape_block_at(old, source->address));
         at < source; at++)
        earlier += at->flow == source->flow;
    for (const Instruction *at = shape_first(new, block); at <= shape_last(new, block); at++) {
        if (at->flow == source->flow && earlier-- == 0)
            return at->address;
    }
    return 0;
}

/* The counts of blocks give all the other branches. */
static void carry_indirect_branch(const Match *match, AddressPair branch)
{
    const Profiled *profiled = profiled_at(match, branch.from);
    const Instruction *source =
        profiled ? instructions_find(profiled->shapes[OLD]->instructions, branch.from) : NULL;
    if (branch.from == 0)
        code_profile_add(match->result->branches, 0, new_function_start(match, branch.to),
                         branch.count);
    if (!source || (source->flow != FLOW_INDIRECT_CALL && source->flow != FLOW_INDIRECT_JUMP))
        return;
    uint64_t to = new_function_start(match, branch.to) ?: new_block_start(match, branch.to);
    if (to)
        code_profile_add(match->result->branches, new_indirect_source(profiled, source), to,
                         branch.count);
}

/* Returns the share that found a block. */
static double carry_samples(const Match *match, const GArray *samples)
{
    for (size_t i = 0; i < samples->len; i++) {
        AddressPair sample = g_array_index(samples, AddressPair, i);
        code_profile_add(match->result->samples, new_block_start(match, sample.from), 0,
                         sample.count);
    }
    return (double)code_profile_total(match->result->samples) /
           (double)MAX(code_profile_total(samples), 1);
}

static double share_of_instructions(const Match *match)
{
    double found = 0;
    double total = 0;
    for (size_t i = 0; i < match->profiled->len; i++) {
        const Profiled *profiled = match->profiled->pdata[i];
        for (uint32_t old = 0; profiled && old < profiled->shapes[OLD]->blocks->len; old++) {
            const ShapeBlock *block = shape_block(profiled->shapes[OLD], old);
            double run = profiled->flows[old].count * (block->last - block->first + 1);
            total += run;
            found += partner_of(&profiled->blocks, OLD, old) != UNPAIRED ? run : 0;
        }
    }
    return total > 0 ? found / total : 0;
}

static double carry_branches(const Match *match, const CodeProfile *profile)
{
    read_flows(match, profile->ranges, flow_add_range);
    read_flows(match, profile->branches, flow_add_branch);
    for (size_t i = 0; i < match->profiled->len; i++) {
        const Profiled *profiled = match->profiled->pdata[i];
        if (profiled && profiled->shapes[NEW])
            carry_flows(profiled, match->result);
    }
    for (size_t i = 0; i < profile->branches->len; i++)
        carry_indirect_branch(match, g_array_index(profile->branches, AddressPair, i));
    return share_of_instructions(match);
}

CodeProfile *match_profile(const CodeProfile *profile, const ElfImage *old, const ElfImage *new,
                           double *share, GError **error)
{
    if (old->header.e_machine != EM_X86_64 || new->header.e_machine != EM_X86_64) {
        set_error(error, ERROR_UNSUPPORTED, "only x86-64 code can be matched");
        return NULL;
    }
    g_autoptr(Program) before = program_read(old, error);
    g_autoptr(Program) after = before ? program_read(new, error) : NULL;
    if (!after)
        return NULL;
    g_autoptr(GPtrArray) profiled = g_ptr_array_new_with_free_func(profiled_free);
    Match match = {{before, after}, profiled, .result = code_profile_new()};
    match.result->event = g_strdup(profile->event);
    pair_all(&match, profile);
    *share = carry_samples(&match, profile->samples);
    if (profile->ranges->len > 0)
        *share = carry_branches(&match, profile);
    pairing_clear(&match.functions);
    return match.result;
}
