#include "symbols/jit/piece_list.h"

enum {
    MAX_PIECES = 1 << 23,
    /* PyPy's times are converted at today's rate, which is off by up to this for the far past. */
    INVERSE_CLOCK_DRIFT = 10000,
};

const char *piece_list_intern(PieceList *list, const char *text)
{
    return g_string_chunk_insert(list->strings, text);
}

bool piece_list_is_within_limits(const PieceList *list, GError **error)
{
    return list->pieces->len < MAX_PIECES ||
           fail(error, ERROR_LIMIT, "it lists more than the limit of %d pieces of code",
                MAX_PIECES);
}

JitPiece *piece_list_add(PieceList *list, const JitPiece *piece)
{
    JitPiece added = *piece;
    added.order = list->pieces->len;
    added.file = list->files->len - 1;
    const JitFile *file = &g_array_index(list->files, JitFile, added.file);
    if (file->until && added.time > file->until) {
        bool may_drift = file->format == JIT_PYPY_LOG && list->now > file->until;
        uint64_t slack = may_drift ? (list->now - file->until) / INVERSE_CLOCK_DRIFT : 0;
        if (added.time - file->until > slack)
            return NULL;
        added.time = file->until;
    }
    if (added.start >= added.end)
        return NULL;
    g_array_append_val(list->pieces, added);
    return &g_array_index(list->pieces, JitPiece, added.order);
}
