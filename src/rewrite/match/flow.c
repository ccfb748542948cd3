#include "rewrite/match/flow.h"

#include <math.h>

/* Each carries counts across any number of forward edges, and across one backward edge. */
enum { SWEEPS = 6 };

/* Where nothing is known of either way, compilers have mostly put the likely one next. */
#define USUALLY_TAKEN 0.4
/* Counts come from samples, so they never add up exactly. */
#define NOISE 0.2

/* A call cuts a block's ranges in two, so its last instruction stands for it. */
void flow_add_range(const Shape *shape, BlockFlow *flows, AddressPair range)
{
    if (!span_holds(shape->code, range.to))
        return;
    for (uint32_t i = shape_block_at(shape, range.from);
         i < shape->blocks->len && shape_last(shape, i)->address <= range.to; i++)
        flows[i].count += (double)range.count;
}

/* In a profile that was mapped back, a branch may also be one that was not taken. */
void flow_add_branch(const Shape *shape, BlockFlow *flows, AddressPair branch)
{
    uint32_t index = shape_block_at(shape, branch.from);
    const Instruction *last = index == NO_BLOCK ? NULL : shape_last(shape, index);
    if (!last || last->address != branch.from || last->flow != FLOW_CONDITIONAL)
        return;
    const ShapeBlock *block = shape_block(shape, index);
    if (block->next == NO_BLOCK || shape_destination(shape, branch.to) != block->next)
        flows[index].taken += (double)branch.count;
}

static double taken_count(const BlockFlow *flow)
{
    return MIN(flow->taken, flow->count);
}

static bool is_skipped_jump(const Shape *shape, size_t block)
{
    return block > 0 && shape_first(shape, block)->flow == FLOW_JUMP &&
           shape_block(shape, block)->next != NO_BLOCK;
}

static double at(const double *values, uint32_t block)
{
    return block == NO_BLOCK ? 0 : values[block];
}

static void add_at(double *values, uint32_t block, double amount)
{
    if (block != NO_BLOCK)
        values[block] += amount;
}

static void add_outflow(const Shape *shape, const BlockFlow *flows, size_t index, double sign,
                        double *inflows)
{
    if (is_skipped_jump(shape, index))
        return;
    double taken = taken_count(&flows[index]);
    add_at(inflows, shape_block(shape, index)->taken, sign * taken);
    add_at(inflows, shape_block(shape, index)->next, sign * (flows[index].count - taken));
}

static bool is_settled(const Shape *shape, const BlockFlow *flows, size_t block)
{
    return flows[block].has_count &&
           (flows[block].has_taken || shape_last(shape, block)->flow != FLOW_CONDITIONAL);
}

/* For each block, how much the known blocks that it leads to still lack. */
static double *find_demands(const Shape *shape, const BlockFlow *flows)
{
    size_t count = shape->blocks->len;
    double *demands = g_new0(double, count);
    double most = 0;
    for (size_t i = 0; i < count; i++) {
        most = MAX(most, flows[i].count);
        if (is_settled(shape, flows, i))
            add_outflow(shape, flows, i, -1, demands);
    }
    for (size_t i = 0; i < count; i++) {
        double lack = demands[i] + flows[i].count;
        demands[i] = flows[i].has_count && i > 0 && lack > NOISE * flows[i].count ? lack : 0;
    }
    for (size_t sweep = 0; sweep < SWEEPS; sweep++) {
        for (size_t i = count; i-- > 0;) {
            const ShapeBlock *block = shape_block(shape, i);
            if (!flows[i].has_count)
                demands[i] = MIN(at(demands, block->taken) + at(demands, block->next), most);
        }
    }
    return demands;
}

/* How likely an edge is to be used when no known block asks for it. */
static double plausibility(const BlockFlow *flows, uint32_t successor)
{
    if (successor == NO_BLOCK)
        return 0;
    return !flows[successor].has_count || flows[successor].count > 0;
}

static double share_taken(const ShapeBlock *block, const BlockFlow *flows, const double *demands)
{
    double taken = at(demands, block->taken);
    double next = at(demands, block->next);
    if (taken + next == 0) {
        taken = USUALLY_TAKEN * plausibility(flows, block->taken);
        next = (1 - USUALLY_TAKEN) * plausibility(flows, block->next);
    }
    return taken + next > 0 ? taken / (taken + next) : 0;
}

/* The cases of a switch have no edge that leads to them, so they get what is asked of them. */
static void start_at_cases(const Shape *shape, const BlockFlow *flows, const double *demands,
                           double *inflows)
{
    size_t count = shape->blocks->len;
    g_autofree double *edges = g_new0(double, count);
    bool dispatches = false;
    for (size_t i = 0; i < count; i++) {
        add_at(edges, shape_block(shape, i)->taken, 1);
        add_at(edges, shape_block(shape, i)->next, 1);
        dispatches |= shape_last(shape, i)->flow == FLOW_INDIRECT_JUMP;
    }
    for (size_t i = 1; dispatches && i < count; i++) {
        const ShapeBlock *block = shape_block(shape, i);
        /* Where many edges meet, the demand may be for any of them. */
        double rivals = MAX(at(edges, block->taken), at(edges, block->next));
        if (!flows[i].has_count && edges[i] == 0)
            inflows[i] += demands[i] / MAX(rivals, 1);
    }
}

void flow_infer(const Shape *shape, BlockFlow *flows)
{
    size_t count = shape->blocks->len;
    g_autofree double *demands = find_demands(shape, flows);
    g_autofree double *inflows = g_new0(double, count);
    start_at_cases(shape, flows, demands, inflows);
    for (size_t i = 0; i < count; i++)
        add_outflow(shape, flows, i, 1, inflows);
    for (size_t sweep = 0; sweep < SWEEPS; sweep++) {
        for (size_t i = 0; i < count; i++) {
            if (is_settled(shape, flows, i))
                continue;
            add_outflow(shape, flows, i, -1, inflows);
            if (!flows[i].has_count)
                flows[i].count = MAX(inflows[i], 0);
            if (shape_last(shape, i)->flow == FLOW_CONDITIONAL)
                flows[i].taken =
                    flows[i].count * share_taken(shape_block(shape, i), flows, demands);
            add_outflow(shape, flows, i, 1, inflows);
        }
    }
}

static uint64_t whole(double count)
{
    return count < 0x1p63 ? (uint64_t)llround(count) : INT64_MAX;
}

static uint64_t start_of(const Shape *shape, uint32_t block, uint64_t otherwise)
{
    return block == NO_BLOCK ? otherwise : shape_first(shape, block)->address;
}

static void write_exits(const Shape *shape, size_t index, const BlockFlow *flow, GArray *branches)
{
    const ShapeBlock *block = shape_block(shape, index);
    const Instruction *last = shape_last(shape, index);
    double taken = taken_count(flow);
    if (last->flow == FLOW_CONDITIONAL)
        code_profile_add(branches, last->address, start_of(shape, block->taken, last->target),
                         whole(taken));
    if (last->flow == FLOW_JUMP || block->next != NO_BLOCK)
        code_profile_add(branches, last->address, start_of(shape, block->next, last->target),
                         whole(flow->count - taken));
}

void flow_write(const Shape *shape, const BlockFlow *flows, CodeProfile *profile)
{
    for (size_t i = 0; i < shape->blocks->len; i++) {
        uint64_t count = whole(flows[i].count);
        if (count == 0 || is_skipped_jump(shape, i))
            continue;
        code_profile_add(profile->ranges, shape_first(shape, i)->address,
                         shape_last(shape, i)->address, count);
        for (size_t j = shape_block(shape, i)->first; j <= shape_block(shape, i)->last; j++) {
            const Instruction *call = shape_instruction(shape, j);
            if (call->flow == FLOW_CALL)
                code_profile_add(profile->branches, call->address, call->target, count);
        }
        write_exits(shape, i, &flows[i], profile->branches);
    }
}
