/* jit-PID.dump, as in the kernel tree's tools/perf/Documentation/jitdump-specification.txt. */
#include "base/cursor.h"
#include "symbols/jit/parsers.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC UINT32_C(0x4a695444)
#define V8_PADDING UINT32_C(0xdeadbeef)
#define SAME_FILE "\xff"

enum {
    FILE_HEADER_SIZE = 40,
    RECORD_HEADER_SIZE = 16,
    FLAG_PROCESSOR_CLOCK = 1,
    WINDOW_SIZE = 1 << 17,
    /* Enough of a record for all but its code or lines. A longer name is cut. */
    RECORD_FRONT_SIZE = 1 << 13,
    /* V8 moves its lines by the size of the ELF header that `perf inject` would put first. */
    V8_LINE_BIAS = 0x40,
    RECORD_ALIGNMENT = 8,
};

enum { RECORD_LOAD = 0, RECORD_MOVE = 1, RECORD_LINES = 2 };

typedef struct {
    bool swap;
    bool is_v8;
    bool has_times;
    uint16_t machine;
    uint32_t size;
} Header;

static bool read_header(int fd, Header *header)
{
    uint8_t bytes[FILE_HEADER_SIZE];
    if (pread(fd, bytes, sizeof bytes, 0) != sizeof bytes)
        return false;
    Cursor cursor = cursor_over(bytes, sizeof bytes);
    uint32_t magic = cursor_u32(&cursor);
    header->swap = cursor.swap = magic != MAGIC;
    cursor_u32(&cursor); /* version */
    header->size = cursor_u32(&cursor);
    header->machine = cursor_u32(&cursor);
    header->is_v8 = cursor_u32(&cursor) == V8_PADDING;
    cursor_skip(&cursor, sizeof(uint32_t) + sizeof(uint64_t)); /* pid, time */
    header->has_times = !(cursor_u64(&cursor) & FLAG_PROCESSOR_CLOCK);
    return (magic == MAGIC || __builtin_bswap32(magic) == MAGIC) && header->size >= sizeof bytes;
}

typedef struct {
    PieceList *list;
    int fd;
    Header header;
    uint64_t file_size;
    uint8_t *window;
    uint64_t window_at;
    size_t window_size;
    uint64_t lines_at; /* the last record of lines, and the address of the code that it is for */
    uint64_t lines_address;
    IdTable by_index; /* a load's index to its place in `loads`, for moves */
    GArray *loads;    /* of JitPiece */
} Dump;

/* The front of the record at `position`; short at the end of the file. */
static Cursor record_front(Dump *dump, uint64_t position)
{
    size_t wanted = MIN(RECORD_FRONT_SIZE, dump->file_size - position);
    if (position + wanted > dump->window_at + dump->window_size) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(dump->fd, dump->window, WINDOW_SIZE, position));
        dump->window_at = position;
        dump->window_size = MAX(got, 0);
    }
    size_t into = position - dump->window_at;
    Cursor cursor = cursor_over(dump->window + into, MIN(wanted, dump->window_size - into));
    cursor.swap = dump->header.swap;
    return cursor;
}

static void add_load(Dump *dump, Cursor body, uint64_t position, uint32_t record_size,
                     uint64_t time)
{
    cursor_skip(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid, vma */
    uint64_t start = cursor_u64(&body);
    uint64_t size = cursor_u64(&body);
    uint64_t index = cursor_u64(&body);
    if (body.failed)
        return;
    g_autofree char *name = g_strndup((const char *)body.data + body.position, cursor_left(&body));
    JitPiece piece = {start, saturating_add(start, size), time,
                      piece_list_intern(dump->list, name)};
    if (cursor_string(&body) && size <= record_size - body.position)
        piece.bytes_at = position + body.position;
    if (dump->lines_address == start)
        piece.lines_at = dump->lines_at;
    dump->lines_at = 0;
    piece_list_add(dump->list, &piece);
    uint32_t place = id_table_intern(&dump->by_index, index, 0, dump->loads->len);
    g_array_set_size(dump->loads, MAX(dump->loads->len, place + 1));
    g_array_index(dump->loads, JitPiece, place) = piece;
}

static void add_move(Dump *dump, Cursor body, uint64_t time)
{
    cursor_skip(&body, 2 * sizeof(uint32_t) + 2 * sizeof(uint64_t)); /* pid, tid, vma, from */
    uint64_t start = cursor_u64(&body);
    cursor_u64(&body); /* size */
    uint32_t place = id_table_find(&dump->by_index, cursor_u64(&body), 0);
    if (body.failed || place == ID_NONE)
        return;
    JitPiece piece = g_array_index(dump->loads, JitPiece, place);
    piece.end = saturating_add(start, piece.end - piece.start);
    piece.start = start;
    piece.time = time;
    piece_list_add(dump->list, &piece);
}

/* Returns the record's size, or 0 at one that is cut or is garbage, as CPython leaves on a fork. */
static uint32_t read_record(Dump *dump, uint64_t position)
{
    Cursor body = record_front(dump, position);
    uint32_t type = cursor_u32(&body);
    uint32_t size = cursor_u32(&body);
    uint64_t time = cursor_u64(&body);
    if (body.failed || size < RECORD_HEADER_SIZE || size > dump->file_size - position)
        return 0;
    body.size = MIN(body.size, size);
    time = dump->header.has_times ? time : 0;
    if (type == RECORD_LOAD) {
        add_load(dump, body, position, size, time);
    } else if (type == RECORD_MOVE) {
        add_move(dump, body, time);
    } else if (type == RECORD_LINES) {
        dump->lines_at = position;
        dump->lines_address = cursor_u64(&body);
    }
    return size;
}

bool jitdump_read(PieceList *list, const JitFile *file, GError **error)
{
    struct stat status;
    if (fstat(file->fd, &status) < 0)
        return fail_errno(error, "cannot read it");
    /* Runtimes buffer their writes, so even the header may not be there yet. */
    if (status.st_size < FILE_HEADER_SIZE)
        return true;
    g_autofree uint8_t *window = g_malloc(WINDOW_SIZE);
    g_autoptr(GArray) loads = g_array_new(FALSE, FALSE, sizeof(JitPiece));
    Dump dump = {list, file->fd, .file_size = status.st_size, .window = window, .loads = loads};
    if (!read_header(file->fd, &dump.header))
        return fail(error, ERROR_CORRUPT, "it has no jitdump header at offset 0");
    uint64_t position = dump.header.size;
    for (uint32_t size = 1; size > 0 && position < dump.file_size; position += size)
        size = piece_list_is_within_limits(list, NULL) ? read_record(&dump, position) : 0;
    id_table_clear(&dump.by_index);
    return piece_list_is_within_limits(list, error);
}

/* A record of lines, being read. */
typedef struct {
    Cursor cursor;
    uint64_t base; /* the address that stands for the piece's first byte */
    uint64_t size; /* of the piece */
    char *script;  /* the file that a V8 piece's name ends in, or NULL */
} Lines;

static bool cut_last_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !g_ascii_isdigit(colon[1]))
        return false;
    *colon = '\0';
    return true;
}

/* V8 names code "JS:*FUNCTION SCRIPT:LINE:COLUMN"; in node 18, without the column. */
static char *script_of(const char *name)
{
    g_autofree char *text = g_strdup(name);
    if (!cut_last_number(text))
        return NULL;
    cut_last_number(text);
    const char *space = strstr(text, " file:");
    space = space ? space : strstr(text, " /");
    space = space ? space : strrchr(text, ' ');
    return space ? g_strdup(space + 1) : NULL;
}

static bool may_end_file_name(const Lines *lines, size_t length, bool is_last)
{
    Cursor ahead = lines->cursor;
    if (!cursor_skip(&ahead, length) || cursor_u8(&ahead) != '\0' || ahead.failed)
        return false;
    if (is_last)
        return cursor_left(&ahead) < RECORD_ALIGNMENT;
    return cursor_u64(&ahead) - lines->base <= lines->size && !ahead.failed;
}

/*
 * In place of the name of a user's script, node writes as many stray bytes, NULs among them. So
 * the name ends where a plausible entry follows, and its length tells if it is the piece's own.
 */
static const char *take_v8_file_name(Lines *lines, bool is_last)
{
    const char *text = (const char *)lines->cursor.data + lines->cursor.position;
    size_t left = cursor_left(&lines->cursor);
    size_t length = strnlen(text, left);
    if (length > 0 && may_end_file_name(lines, length, is_last) &&
        (g_utf8_validate_len(text, length, NULL) || g_str_equal(text, SAME_FILE)))
        return cursor_string(&lines->cursor);
    if (lines->script && may_end_file_name(lines, strlen(lines->script), is_last)) {
        cursor_skip(&lines->cursor, strlen(lines->script) + 1);
        return lines->script;
    }
    while (length < left && !may_end_file_name(lines, length, is_last))
        length++;
    cursor_skip(&lines->cursor, length + 1);
    return NULL;
}

static void add_lines(Cursor record, const Header *header, const JitPiece *piece,
                      JitDescription *description)
{
    g_autofree char *script = header->is_v8 ? script_of(piece->name) : NULL;
    Lines lines = {record, .size = piece->end - piece->start, .script = script};
    Cursor *cursor = &lines.cursor;
    cursor_skip(cursor, RECORD_HEADER_SIZE);
    lines.base = cursor_u64(cursor) + (header->is_v8 ? V8_LINE_BIAS : 0);
    const char *file = NULL;
    bool is_first = true;
    for (uint64_t left = cursor_u64(cursor); left > 0; left--) {
        uint64_t offset = cursor_u64(cursor) - lines.base;
        uint32_t line = cursor_u32(cursor);
        cursor_u32(cursor); /* column */
        const char *text =
            header->is_v8 ? take_v8_file_name(&lines, left == 1) : cursor_string(cursor);
        if (cursor->failed)
            return;
        file = text && g_str_equal(text, SAME_FILE) ? file : text;
        /* The prologue has no entry of its own. */
        if (offset < lines.size)
            jit_description_add_line(description, is_first ? 0 : offset, file, line);
        is_first = false;
    }
}

void jitdump_add_detail(int fd, const JitPiece *piece, JitDescription *description)
{
    Header header;
    if (!read_header(fd, &header))
        return;
    description->machine = header.machine;
    ssize_t size = piece->end - piece->start;
    if (piece->bytes_at && pread(fd, g_byte_array_set_size(description->bytes, size)->data, size,
                                 piece->bytes_at) != size)
        g_byte_array_set_size(description->bytes, 0);

    uint32_t record_size;
    if (!piece->lines_at || pread(fd, &record_size, sizeof record_size,
                                  piece->lines_at + sizeof(uint32_t)) != sizeof record_size)
        return;
    record_size =
        MIN(header.swap ? __builtin_bswap32(record_size) : record_size, MAX_JIT_PIECE_BYTES);
    g_autofree uint8_t *record = g_malloc(record_size);
    ssize_t got = pread(fd, record, record_size, piece->lines_at);
    Cursor cursor = cursor_over(record, MAX(got, 0));
    cursor.swap = header.swap;
    add_lines(cursor, &header, piece, description);
}
