#include "symbols/jit/static_map.h"

#include "base/order.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    CHUNK_SIZE = 1 << 16,
    SHORTEST_NAME = 3, /* perf drops a line with a shorter one */
};

DEFINE_DESCENDING(newest_first, JitPiece, order)

/* A sweep over the addresses. */
typedef struct {
    const JitPiece *pieces;
    size_t count;
    size_t next;
    GTree *open; /* the pieces that have started; one that has ended goes once it is the newest */
    uint64_t address;
    bool *was_overwritten; /* by place in `pieces` */
} Sweep;

static const JitPiece *newest_open(Sweep *sweep)
{
    for (GTreeNode *node; (node = g_tree_node_first(sweep->open));) {
        const JitPiece *piece = g_tree_node_key(node);
        if (piece->end > sweep->address)
            return piece;
        g_tree_remove(sweep->open, piece);
    }
    return NULL;
}

static void open_next(Sweep *sweep)
{
    const JitPiece *piece = &sweep->pieces[sweep->next++];
    sweep->address = piece->start;
    const JitPiece *rival = newest_open(sweep);
    if (rival && !g_str_equal(rival->name, piece->name))
        sweep->was_overwritten[(rival->order < piece->order ? rival : piece) - sweep->pieces] =
            true;
    g_tree_insert(sweep->open, (void *)piece, NULL);
}

/* The next range that one piece holds. It ends at the sweep's new address. NULL at the end. */
static const JitPiece *next_range(Sweep *sweep, uint64_t *start)
{
    if (!newest_open(sweep) && sweep->next < sweep->count)
        open_next(sweep);
    while (sweep->next < sweep->count && sweep->pieces[sweep->next].start == sweep->address)
        open_next(sweep);
    const JitPiece *holder = newest_open(sweep);
    *start = sweep->address;
    while (holder && sweep->next < sweep->count && sweep->pieces[sweep->next].start < holder->end) {
        open_next(sweep);
        if (newest_open(sweep) != holder)
            return holder;
    }
    if (holder)
        sweep->address = holder->end;
    return holder;
}

static void append_line(GString *text, uint64_t start, uint64_t end, const char *name)
{
    char numbers[2 * sizeof "ffffffffffffffff" + 1];
    g_snprintf(numbers, sizeof numbers, "%" PRIx64 " %" PRIx64 " ", start, end - start);
    g_string_append(text, numbers);
    if (strlen(name) < SHORTEST_NAME)
        g_string_append(text, "JIT ");
    text_append_printable(text, name);
    g_string_append_c(text, '\n');
}

bool jit_write_static_map(JitCode *code, uint32_t first_order, MapOutput output, void *data,
                          size_t *overwritten, GError **error)
{
    g_autoptr(GTree) open = g_tree_new(newest_first);
    Sweep sweep = {.open = open};
    sweep.pieces = jit_code_pieces(code, &sweep.count);
    g_autofree bool *was_overwritten = g_new0(bool, sweep.count + 1);
    sweep.was_overwritten = was_overwritten;
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t start;
    for (const JitPiece *piece; (piece = next_range(&sweep, &start));) {
        if (piece->order >= first_order)
            append_line(text, start, sweep.address, piece->name);
        if (text->len < CHUNK_SIZE)
            continue;
        if (!output(text, data, error))
            return false;
        g_string_truncate(text, 0);
    }
    *overwritten = 0;
    for (size_t i = 0; i < sweep.count; i++)
        *overwritten += was_overwritten[i];
    return output(text, data, error);
}
