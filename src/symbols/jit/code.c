#include "base/clock.h"
#include "base/order.h"
#include "symbols/jit/parsers.h"

#include <sys/stat.h>

enum {
    MAX_FILE_GIB = 4,
    MAX_FILES = UINT8_MAX,
};

struct JitCode {
    PieceList list;
    PypyParser *pypy;
    size_t sorted_count;
    /* The pieces as a search tree with its root in the middle: the highest end under each. */
    uint64_t *reaches;
};

ClockPair clock_pair_now(void)
{
    ClockPair best = {clock_ns(CLOCK_MONOTONIC)};
#if defined(__x86_64__) || defined(__i386__)
    /* The tightest of a few tries, since one may be interrupted. */
    uint64_t narrowest = UINT64_MAX;
    for (int try = 0; try < 4; try++) {
        uint64_t before = __builtin_ia32_rdtsc();
        uint64_t time = clock_ns(CLOCK_MONOTONIC);
        uint64_t width = __builtin_ia32_rdtsc() - before;
        if (width < narrowest)
            best = (ClockPair){time, before + width / 2};
        narrowest = MIN(narrowest, width);
    }
#endif
    return best;
}

JitCode *jit_code_new(const ClockPair *earlier, const ClockPair *later)
{
    JitCode *code = g_new0(JitCode, 1);
    code->list.files = g_array_new(FALSE, FALSE, sizeof(JitFile));
    code->list.pieces = g_array_new(FALSE, FALSE, sizeof(JitPiece));
    code->list.strings = g_string_chunk_new(1 << 16);
    code->pypy = pypy_parser_new(&code->list, earlier, later);
    code->list.now = later ? later->time : 0;
    return code;
}

void jit_code_free(JitCode *code)
{
    pypy_parser_free(code->pypy);
    g_array_unref(code->list.files);
    g_array_unref(code->list.pieces);
    g_string_chunk_free(code->list.strings);
    g_free(code->reaches);
    g_free(code);
}

bool jit_code_start_following(JitCode *code, const JitFile *file, GError **error)
{
    if (code->list.files->len >= MAX_FILES)
        return fail(error, ERROR_LIMIT, "there are more than the limit of %d files", MAX_FILES);
    g_array_append_vals(code->list.files, &(JitFile){file->format, file->fd, file->until}, 1);
    if (file->format == JIT_PYPY_LOG)
        pypy_parser_open(code->pypy, file->fd);
    return true;
}

bool jit_code_follow(JitCode *code, bool is_over, GError **error)
{
    return pypy_parser_read(code->pypy, is_over, error);
}

bool jit_code_read(JitCode *code, const JitFile *file, GError **error)
{
    struct stat status;
    if (fstat(file->fd, &status) == 0 && status.st_size > (off_t)MAX_FILE_GIB << 30)
        return fail(error, ERROR_LIMIT, "it is larger than the limit of %d GiB", MAX_FILE_GIB);
    if (!jit_code_start_following(code, file, error))
        return false;
    if (file->format == JIT_PYPY_LOG)
        return jit_code_follow(code, true, error);
    return file->format == JIT_DUMP ? jitdump_read(&code->list, file, error)
                                    : perf_map_read(&code->list, file, error);
}

void jit_code_forget_files(JitCode *code)
{
    for (size_t i = 0; i < code->list.files->len; i++)
        g_array_index(code->list.files, JitFile, i).fd = -1;
}

size_t jit_code_count(const JitCode *code)
{
    return code->list.pieces->len;
}

DEFINE_ASCENDING(compare_starts, JitPiece, start)

const JitPiece *jit_code_pieces(JitCode *code, size_t *count)
{
    if (code->sorted_count != code->list.pieces->len) {
        g_array_sort(code->list.pieces, compare_starts);
        code->sorted_count = code->list.pieces->len;
        g_clear_pointer(&code->reaches, g_free);
    }
    *count = code->list.pieces->len;
    return (const JitPiece *)code->list.pieces->data;
}

static uint64_t fill_reaches(const JitPiece *pieces, uint64_t *reaches, size_t low, size_t high)
{
    if (low >= high)
        return 0;
    size_t middle = low + (high - low) / 2;
    uint64_t left = fill_reaches(pieces, reaches, low, middle);
    uint64_t right = fill_reaches(pieces, reaches, middle + 1, high);
    return reaches[middle] = MAX(pieces[middle].end, MAX(left, right));
}

typedef struct {
    const JitPiece *pieces;
    const uint64_t *reaches;
    uint64_t address;
    uint64_t time;
    const JitPiece *last_before;
    const JitPiece *first_after;
    const JitPiece *undated; /* the first that was met whose time is of no use */
    bool has_undated_rivals;
} Probe;

static bool is_newer(const JitPiece *piece, const JitPiece *other)
{
    return piece->time != other->time ? piece->time > other->time : piece->order > other->order;
}

static void weigh(Probe *probe, const JitPiece *piece)
{
    if (piece->time > probe->time) {
        if (!probe->first_after || is_newer(probe->first_after, piece))
            probe->first_after = piece;
    } else if (!probe->last_before || is_newer(piece, probe->last_before)) {
        probe->last_before = piece;
    }
    if (piece->time != 0 && probe->time != JIT_TIME_UNKNOWN)
        return;
    if (!probe->undated)
        probe->undated = piece;
    probe->has_undated_rivals |= !g_str_equal(probe->undated->name, piece->name);
}

static void visit_holders(Probe *probe, size_t low, size_t high)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const JitPiece *piece = &probe->pieces[middle];
        if (probe->reaches[middle] <= probe->address)
            return;
        visit_holders(probe, low, middle);
        if (piece->start > probe->address)
            return;
        if (piece->end > probe->address)
            weigh(probe, piece);
        low = middle + 1;
    }
}

JitMatch jit_code_find(JitCode *code, uint64_t address, uint64_t time)
{
    size_t count;
    const JitPiece *pieces = jit_code_pieces(code, &count);
    if (!code->reaches) {
        code->reaches = g_new(uint64_t, count + 1);
        fill_reaches(pieces, code->reaches, 0, count);
    }
    Probe probe = {pieces, code->reaches, address, time};
    visit_holders(&probe, 0, count);
    const JitPiece *before = probe.last_before, *after = probe.first_after;
    return (JitMatch){
        /* Code can run before it is written down: Java writes its whole map at exit. */
        .piece = before ? before : after,
        .first_time = before ? before->time : 0,
        .last_time = after ? after->time - 1 : UINT64_MAX,
        .is_guess =
            probe.has_undated_rivals && before && (!before->time || time == JIT_TIME_UNKNOWN),
    };
}

JitDescription *jit_code_describe(const JitCode *code, const JitPiece *piece)
{
    const JitFile *file = &g_array_index(code->list.files, JitFile, piece->file);
    JitDescription *description =
        jit_description_new(piece->start, piece->name, piece->source, piece->line);
    bool is_of_fair_size = piece->end - piece->start <= MAX_JIT_PIECE_BYTES;
    if (is_of_fair_size && file->format == JIT_DUMP)
        jitdump_add_detail(file->fd, piece, description);
    else if (is_of_fair_size && file->format == JIT_PYPY_LOG)
        pypy_add_detail(file->fd, piece, description);
    return description;
}
