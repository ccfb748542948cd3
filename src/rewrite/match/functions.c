#include "rewrite/match/functions.h"

#include "profile/profile.h"

/* These bound the work for each function. A neighbour with many neighbours says little. */
enum { MOST_RELATIVES = 16, MOST_PROPOSALS_OF_ONE = 64, ADDRESS_NEIGHBOURS = 6, FURTHEST = 64 };

/* What a proposal by one more neighbour adds to a similarity, and all of them together. */
#define VOTE 0.04
#define MOST_VOTES 5

typedef enum { CALLEES, CALLERS, RELATIONS } Relation;

typedef struct {
    const Program *const *programs;
    Pairing pairing;
    GPtrArray *relatives[SIDES][RELATIONS]; /* for each function, a GArray of uint32_t */
    GPtrArray *shapes[SIDES];               /* of those that have been compared */
} Search;

/* Compilers number their clones and private symbols anew in each build. */
static uint64_t hash_name(const char *name, bool with_numbers)
{
    uint64_t hash = 1;
    bool is_in_suffix = false;
    for (; *name; name++) {
        is_in_suffix |= *name == '.';
        if (with_numbers || !is_in_suffix || !g_ascii_isdigit(*name))
            hash = hash_mix(hash, (uint8_t)*name);
    }
    return hash;
}

static void pair_by_name(Search *search, bool with_numbers)
{
    uint64_t *keys[SIDES];
    for (Side side = OLD; side < SIDES; side++) {
        const Program *program = search->programs[side];
        keys[side] = g_new0(uint64_t, program->functions->len);
        for (size_t i = 0; i < program->functions->len; i++) {
            void *start = GSIZE_TO_POINTER(program_function(program, i)->code.start);
            const char *name = g_hash_table_lookup(program->names, start);
            keys[side][i] = name ? hash_name(name, with_numbers) : 0;
        }
    }
    pairing_add_unique(&search->pairing, keys);
    g_free(keys[OLD]);
    g_free(keys[NEW]);
}

static GArray *relatives_of(const Search *search, Side side, Relation relation, uint32_t function)
{
    return search->relatives[side][relation]->pdata[function];
}

static void add_calls(Search *search, Side side, uint32_t caller, const Shape *shape)
{
    for (size_t i = 0; i < shape->instructions->len; i++) {
        const Instruction *instruction = shape_instruction(shape, i);
        const Program *program = search->programs[side];
        /* To take a function's address relates the two as well. */
        uint32_t callee = instruction->operand == OPERAND_ADDRESS
                              ? function_starting(program, instruction->target)
                              : shape_callee(program, shape, instruction);
        GArray *callers =
            callee == NO_FUNCTION ? NULL : relatives_of(search, side, CALLERS, callee);
        if (!callers ||
            (callers->len > 0 && g_array_index(callers, uint32_t, callers->len - 1) == caller))
            continue;
        g_array_append_val(callers, caller);
        g_array_append_val(relatives_of(search, side, CALLEES, caller), callee);
    }
}

/* Fills in the call graph, and returns a hash of each function's code. */
static uint64_t *survey(Search *search, Side side)
{
    size_t count = search->pairing.counts[side];
    for (Relation relation = 0; relation < RELATIONS; relation++) {
        GPtrArray *lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
        while (lists->len < count)
            g_ptr_array_add(lists, g_array_new(FALSE, FALSE, sizeof(uint32_t)));
        search->relatives[side][relation] = lists;
    }
    search->shapes[side] = g_ptr_array_new_with_free_func((GDestroyNotify)shape_free);
    g_ptr_array_set_size(search->shapes[side], (int)count);
    uint64_t *hashes = g_new0(uint64_t, count);
    for (uint32_t i = 0; i < count; i++) {
        g_autoptr(Shape) shape = shape_read(search->programs[side], i);
        if (!shape)
            continue;
        add_calls(search, side, i, shape);
        for (size_t block = 0; block < shape->blocks->len; block++)
            hashes[i] = hash_mix(hashes[i], shape_block(shape, block)->exact);
    }
    return hashes;
}

static const Shape *shape_of(Search *search, Side side, uint32_t function)
{
    void **kept = &search->shapes[side]->pdata[function];
    if (!*kept)
        *kept = shape_read(search->programs[side], function);
    return *kept;
}

static void propose(const Search *search, GHashTable *votes, uint32_t new)
{
    void *key = GUINT_TO_POINTER(new);
    if (is_single(&search->pairing, NEW, new))
        g_hash_table_insert(
            votes, key, GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(votes, key)) + 1));
}

/* What the partners of its callers call, or what calls the partners of its callees. */
static void propose_by_calls(const Search *search, uint32_t old, Relation relation,
                             GHashTable *votes)
{
    const GArray *relatives = relatives_of(search, OLD, relation, old);
    for (size_t i = 0; i < MIN(relatives->len, MOST_RELATIVES); i++) {
        uint32_t partner = partner_of(&search->pairing, OLD, g_array_index(relatives, uint32_t, i));
        if (partner == UNPAIRED)
            continue;
        const GArray *back =
            relatives_of(search, NEW, relation == CALLEES ? CALLERS : CALLEES, partner);
        size_t limit = g_hash_table_size(votes) + MOST_PROPOSALS_OF_ONE;
        for (size_t j = 0; j < back->len && g_hash_table_size(votes) < limit; j++)
            propose(search, votes, g_array_index(back, uint32_t, j));
    }
}

/* The linker keeps the order of the source. `step` is 1 or -1. */
static void propose_by_address(const Search *search, uint32_t old, int step, GHashTable *votes)
{
    for (int distance = 1; distance <= FURTHEST; distance++) {
        uint32_t partner = partner_of(&search->pairing, OLD, old - step * distance);
        if (partner == UNPAIRED)
            continue;
        propose(search, votes, partner + step * distance);
        for (int i = MAX(1, distance - ADDRESS_NEIGHBOURS); i <= distance + ADDRESS_NEIGHBOURS; i++)
            propose(search, votes, partner + step * i);
        return;
    }
}

static void pair_with_most_similar(Search *search, uint32_t old, double least_score)
{
    const Shape *shape = shape_of(search, OLD, old);
    g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
    propose_by_calls(search, old, CALLERS, votes);
    propose_by_calls(search, old, CALLEES, votes);
    propose_by_address(search, old, 1, votes);
    propose_by_address(search, old, -1, votes);
    uint32_t best = UNPAIRED;
    GHashTableIter proposals;
    g_hash_table_iter_init(&proposals, votes);
    for (void *new, *count; shape && g_hash_table_iter_next(&proposals, &new, &count);) {
        const Shape *other = shape_of(search, NEW, GPOINTER_TO_UINT(new));
        double support = VOTE * MIN(GPOINTER_TO_UINT(count), MOST_VOTES);
        double score = other ? shapes_similarity(shape, other) + support : 0;
        if (score > least_score) {
            least_score = score;
            best = GPOINTER_TO_UINT(new);
        }
    }
    pairing_add(&search->pairing, old, best);
}

static void pair_by_code(Search *search, const bool *wanted)
{
    /* The surest first, since each pair is evidence for the next. */
    static const double LEAST_SCORES[] = {1.05, 0.95, 0.85, 0.7, 0.55};
    uint64_t *hashes[SIDES] = {survey(search, OLD), survey(search, NEW)};
    pairing_add_unique(&search->pairing, hashes);
    for (size_t round = 0; round < G_N_ELEMENTS(LEAST_SCORES); round++) {
        for (uint32_t old = 0; old < search->pairing.counts[OLD]; old++) {
            if (wanted[old] && is_single(&search->pairing, OLD, old))
                pair_with_most_similar(search, old, LEAST_SCORES[round]);
        }
    }
    for (Side side = OLD; side < SIDES; side++) {
        g_free(hashes[side]);
        g_ptr_array_unref(search->relatives[side][CALLEES]);
        g_ptr_array_unref(search->relatives[side][CALLERS]);
        g_ptr_array_unref(search->shapes[side]);
    }
}

Pairing functions_pair(const Program *const programs[SIDES], const bool *wanted)
{
    Search search = {programs,
                     pairing_over(programs[OLD]->functions->len, programs[NEW]->functions->len)};
    pair_by_name(&search, true);
    pair_by_name(&search, false);
    bool is_complete = true;
    for (uint32_t old = 0; old < search.pairing.counts[OLD]; old++)
        is_complete &= !wanted[old] || !is_single(&search.pairing, OLD, old);
    if (!is_complete)
        pair_by_code(&search, wanted);
    return search.pairing;
}
