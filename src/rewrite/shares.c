#include "rewrite/shares.h"

#include "base/text.h"
#include "rewrite/elf/names.h"

typedef struct {
    Share shares[OBSTACLE_COUNT];
    double largest[OBSTACLE_COUNT];
    double total;
} Tally;

static void tally_add(Tally *tally, Obstacle obstacle, const Function *function, double weight)
{
    Share *share = &tally->shares[obstacle];
    share->functions += function != NULL;
    share->share += weight;
    tally->total += weight;
    if (function && weight > tally->largest[obstacle]) {
        share->largest = function;
        tally->largest[obstacle] = weight;
    }
}

static int moved_then_largest(const void *left, const void *right)
{
    const Share *first = left;
    const Share *second = right;
    if (first->obstacle == OBSTACLE_NONE || second->obstacle == OBSTACLE_NONE)
        return first->obstacle == OBSTACLE_NONE ? -1 : 1;
    return (first->share < second->share) - (first->share > second->share);
}

static GArray *tally_finish(const Tally *tally)
{
    GArray *shares = g_array_new(FALSE, FALSE, sizeof(Share));
    for (Obstacle obstacle = OBSTACLE_NONE; obstacle < OBSTACLE_COUNT; obstacle++) {
        Share share = tally->shares[obstacle];
        share.obstacle = obstacle;
        share.share = tally->total > 0 ? share.share / tally->total : 0;
        if (obstacle == OBSTACLE_NONE || share.share > 0)
            g_array_append_val(shares, share);
    }
    g_array_sort(shares, moved_then_largest);
    return shares;
}

GArray *shares_of_time(const Program *program, const GPtrArray *bodies, const Heat *heat)
{
    Tally tally = {0};
    tally_add(&tally, OBSTACLE_NO_FRAME, NULL, heat->time_elsewhere);
    for (size_t i = 0; i < bodies->len; i++) {
        const Function *function = program_function(program, i);
        if (bodies->pdata[i])
            tally_add(&tally, OBSTACLE_NONE, function, heat->time[i]);
        else if (heat->time[i] > 0)
            tally_add(&tally, function->obstacle ?: OBSTACLE_NO_BRANCHES, function, heat->time[i]);
    }
    return tally_finish(&tally);
}

GArray *shares_of_code(const Program *program)
{
    /* A smaller gap between two functions is padding. */
    enum { LARGEST_PADDING = 64 };
    Tally tally = {0};
    uint64_t end = program->image->code.start;
    for (size_t i = 0; i < program->functions->len; i++) {
        Function *function = program_function(program, i);
        if (!span_holds(program->image->code, function->code.start))
            continue;
        body_free(body_read(program, function));
        tally_add(&tally, function->obstacle, function, (double)span_size(function->code));
        if (function->code.start > end + LARGEST_PADDING)
            tally_add(&tally, OBSTACLE_NO_FRAME, NULL, (double)(function->code.start - end));
        end = MAX(end, function->code.end);
    }
    if (program->image->code.end > end + LARGEST_PADDING)
        tally_add(&tally, OBSTACLE_NO_FRAME, NULL, (double)(program->image->code.end - end));
    return tally_finish(&tally);
}

char *shares_describe(const Program *program, const GArray *shares)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < shares->len; i++) {
        const Share *share = &g_array_index(shares, Share, i);
        g_string_append_printf(text, "%5.1f%% %s", 100 * share->share,
                               i == 0 ? "moved" : "stayed: ");
        if (i > 0)
            g_string_append(text, obstacle_reason(share->obstacle));
        if (share->largest && share->obstacle != OBSTACLE_PLT) {
            g_autofree char *name = names_get(program->names, share->largest->code.start);
            g_string_append(text, " (");
            text_append_printable(text, name);
            if (share->functions > 1)
                g_string_append_printf(text, " and %zu more", share->functions - 1);
            g_string_append_c(text, ')');
        }
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}
