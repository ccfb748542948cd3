/* /tmp/perf-PID.map: one line "START SIZE NAME" for each piece, in hex. */
#include "symbols/files/line_reader.h"
#include "symbols/jit/parsers.h"

static bool take_field(char **text, uint64_t *value)
{
    if (!take_hex(text, value))
        return false;
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return blanks > 0;
}

bool perf_map_read(PieceList *list, const JitFile *file, GError **error)
{
    g_auto(LineReader) reader = line_reader_at(file->fd, 0);
    size_t next_mark = 0;
    uint64_t time = 0;
    for (char *line; (line = line_reader_next(&reader, true));) {
        uint64_t start, size;
        if (!take_field(&line, &start) || !take_field(&line, &size))
            continue;
        while (next_mark < file->mark_count && file->marks[next_mark].size <= reader.line_at)
            time = file->marks[next_mark++].time;
        if (!piece_list_is_within_limits(list, error))
            return false;
        JitPiece *piece =
            piece_list_add(list, &(JitPiece){start, saturating_add(start, MAX(size, 1)), time});
        if (piece)
            piece->name = piece_list_intern(list, line);
    }
    return line_reader_check(&reader, error);
}
