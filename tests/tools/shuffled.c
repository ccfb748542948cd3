#include "shuffled.h"

#include "rewrite/code/references.h"
#include "rewrite/shares.h"

/* Swaps some of the blocks, so that others still follow each other. */
static void shuffle(GArray *blocks, size_t first, GRand *random)
{
    uint32_t *all = (uint32_t *)blocks->data;
    for (size_t i = first; i < blocks->len; i++) {
        size_t other = g_rand_int_range(random, (int)first, (int)blocks->len);
        if (g_rand_int_range(random, 0, 4) > 0)
            continue;
        uint32_t kept = all[i];
        all[i] = all[other];
        all[other] = kept;
    }
}

static GArray *shuffled_layout(const GPtrArray *bodies, GRand *random)
{
    GArray *layout = layout_unchanged(bodies);
    for (size_t i = 0, whole = layout->len; i < whole; i++) {
        Part hot = g_array_index(layout, Part, i);
        shuffle(hot.blocks, 1, random);
        size_t kept = g_rand_int_range(random, 1, (int)hot.blocks->len + 1);
        if (kept == hot.blocks->len)
            continue;
        g_array_append_vals(layout_add_part(layout, hot.function)->blocks,
                            &g_array_index(hot.blocks, uint32_t, kept), hot.blocks->len - kept);
        g_array_set_size(hot.blocks, kept);
    }
    return layout;
}

GBytes *rewrite_shuffled(const ElfImage *image, GRand *random, CheckReport *report, char **shares,
                         const Monitor *monitor, GError **error)
{
    g_autoptr(Program) program = program_read(image, error);
    if (!program)
        return NULL;
    g_autoptr(GPtrArray) bodies = bodies_read(program, NULL);
    if (bodies_count(bodies) == 0) {
        set_error(error, ERROR_UNSUPPORTED, "it has no function that can move");
        return NULL;
    }
    g_autoptr(GArray) layout = shuffled_layout(bodies, random);
    GBytes *file = candidate_make(program, bodies, layout, NULL, report, monitor, error);
    if (shares) {
        g_autoptr(GArray) by_code = shares_of_code(program);
        *shares = shares_describe(program, by_code);
    }
    return file;
}
