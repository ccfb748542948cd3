#include "rewrite/match/blocks.h"

#include "profile/profile.h"

/* Below this many instructions, a loose hash is unique only by chance. */
enum { TELLING_LENGTH = 4, MOST_PREDECESSORS = 4 };

#define IDENTICAL 1.0
#define SAME_OPCODES 0.8
#define SIMILAR 0.5
#define REMOTELY_SIMILAR 0.25

typedef struct {
    uint32_t blocks[MOST_PREDECESSORS];
    uint32_t count; /* may be more than are kept */
} Predecessors;

typedef struct {
    const Shape *const *shapes;
    Pairing pairing;
    uint64_t *exact[SIDES]; /* the shape's hashes, with the callees */
    uint64_t *loose[SIDES];
    Predecessors *predecessors[SIDES];
} Search;

static uint64_t hash_callees(const Program *program, const Pairing *functions, Side side,
                             const Shape *shape, const ShapeBlock *block)
{
    uint64_t hash = 0;
    for (size_t i = block->first; i <= block->last; i++) {
        uint32_t callee = shape_callee(program, shape, shape_instruction(shape, i));
        uint32_t partner = partner_of(functions, side, callee);
        if (partner != UNPAIRED)
            hash += hash_mix(0, side == NEW ? callee : partner);
    }
    return hash;
}

static void add_predecessor(Predecessors *all, uint32_t block, uint32_t successor)
{
    if (successor != NO_BLOCK && all[successor].count++ < MOST_PREDECESSORS)
        all[successor].blocks[all[successor].count - 1] = block;
}

static void prepare(Search *search, const Program *program, const Pairing *functions, Side side)
{
    const Shape *shape = search->shapes[side];
    search->exact[side] = g_new0(uint64_t, shape->blocks->len);
    search->loose[side] = g_new0(uint64_t, shape->blocks->len);
    search->predecessors[side] = g_new0(Predecessors, shape->blocks->len);
    for (uint32_t i = 0; i < shape->blocks->len; i++) {
        const ShapeBlock *block = shape_block(shape, i);
        uint64_t callees = hash_callees(program, functions, side, shape, block);
        search->exact[side][i] = block->exact + callees;
        if (callees || block->last - block->first + 1 >= TELLING_LENGTH)
            search->loose[side][i] = block->loose + callees;
        if (shape_first(shape, i)->flow == FLOW_JUMP)
            continue;
        add_predecessor(search->predecessors[side], i, block->taken);
        add_predecessor(search->predecessors[side], i, block->next);
    }
}

BranchRelation blocks_relate_branches(const Shape *const shapes[SIDES], uint32_t old, uint32_t new)
{
    const Instruction *before = shape_last(shapes[OLD], old);
    const Instruction *after = shape_last(shapes[NEW], new);
    if (before->flow != FLOW_CONDITIONAL || after->flow != FLOW_CONDITIONAL ||
        before->condition / 2 != after->condition / 2)
        return BRANCH_UNRELATED;
    return before->condition == after->condition ? BRANCH_SAME : BRANCH_INVERTED;
}

/* 0 unless both are single. */
static double similarity(const Search *search, uint32_t old, uint32_t new)
{
    if (!is_single(&search->pairing, OLD, old) || !is_single(&search->pairing, NEW, new))
        return 0;
    if (search->exact[OLD][old] == search->exact[NEW][new])
        return IDENTICAL;
    const ShapeBlock *before = shape_block(search->shapes[OLD], old);
    const ShapeBlock *after = shape_block(search->shapes[NEW], new);
    double shared = __builtin_popcountll(before->summary & after->summary);
    double share = shared / MAX(__builtin_popcountll(before->summary | after->summary), 1);
    return before->loose == after->loose ? SAME_OPCODES + share / 10 : share * SAME_OPCODES;
}

static void pair_if_similar(Search *search, uint32_t old, uint32_t new, double least)
{
    if (similarity(search, old, new) >= least)
        pairing_add(&search->pairing, old, new);
}

static void pair_successors(Search *search, uint32_t old, uint32_t new, double least)
{
    const ShapeBlock *before = shape_block(search->shapes[OLD], old);
    const ShapeBlock *after = shape_block(search->shapes[NEW], new);
    BranchRelation relation = blocks_relate_branches(search->shapes, old, new);
    if (relation != BRANCH_INVERTED) {
        pair_if_similar(search, before->taken, after->taken, least);
        pair_if_similar(search, before->next, after->next, least);
    }
    if (relation != BRANCH_SAME) {
        pair_if_similar(search, before->taken, after->next, least);
        pair_if_similar(search, before->next, after->taken, least);
    }
}

static void pair_predecessors(Search *search, uint32_t old, uint32_t new, double least)
{
    const Predecessors *before = &search->predecessors[OLD][old];
    const Predecessors *after = &search->predecessors[NEW][new];
    if (before->count > MOST_PREDECESSORS || after->count > MOST_PREDECESSORS)
        return;
    for (size_t i = 0; i < before->count; i++) {
        for (size_t j = 0; j < after->count; j++)
            pair_if_similar(search, before->blocks[i], after->blocks[j], least);
    }
}

/* From every pair to its neighbours, and on from those. */
static void spread(Search *search, double least)
{
    for (size_t i = 0; i < search->pairing.order->len; i++) {
        uint32_t old = g_array_index(search->pairing.order, uint32_t, i);
        uint32_t new = partner_of(&search->pairing, OLD, old);
        pair_successors(search, old, new, least);
        pair_predecessors(search, old, new, least);
    }
}

/* No edge leads to the cases of a switch, or to landing pads. */
static void spread_by_address(Search *search, double least)
{
    for (size_t i = 0; i < search->pairing.order->len; i++) {
        uint32_t old = g_array_index(search->pairing.order, uint32_t, i);
        uint32_t new = partner_of(&search->pairing, OLD, old);
        pair_if_similar(search, old + 1, new + 1, least);
        pair_if_similar(search, old - 1, new - 1, least);
    }
}

static bool has_same_graph(const Search *search)
{
    if (search->pairing.counts[OLD] != search->pairing.counts[NEW])
        return false;
    for (size_t i = 0; i < search->pairing.counts[OLD]; i++) {
        const ShapeBlock *before = shape_block(search->shapes[OLD], i);
        const ShapeBlock *after = shape_block(search->shapes[NEW], i);
        if (before->loose != after->loose || before->taken != after->taken ||
            before->next != after->next)
            return false;
    }
    return true;
}

static void pair_changed(Search *search)
{
    pairing_add(&search->pairing, 0, 0);
    pairing_add_unique(&search->pairing, search->exact);
    spread(search, IDENTICAL);
    pairing_add_unique(&search->pairing, search->exact);
    spread(search, SAME_OPCODES);
    spread_by_address(search, IDENTICAL);
    pairing_add_unique(&search->pairing, search->loose);
    spread(search, SAME_OPCODES);
    spread(search, SIMILAR);
    spread_by_address(search, SAME_OPCODES);
    spread(search, REMOTELY_SIMILAR);
}

Pairing blocks_pair(const Program *const programs[SIDES], const Pairing *functions,
                    const Shape *const shapes[SIDES])
{
    Search search = {shapes, pairing_over(shapes[OLD]->blocks->len, shapes[NEW]->blocks->len)};
    if (has_same_graph(&search)) {
        for (uint32_t i = 0; i < search.pairing.counts[OLD]; i++)
            pairing_add(&search.pairing, i, i);
        return search.pairing;
    }
    for (Side side = OLD; side < SIDES; side++)
        prepare(&search, programs[side], functions, side);
    pair_changed(&search);
    for (Side side = OLD; side < SIDES; side++) {
        g_free(search.exact[side]);
        g_free(search.loose[side]);
        g_free(search.predecessors[side]);
    }
    return search.pairing;
}
