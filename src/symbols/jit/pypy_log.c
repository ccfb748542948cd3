/*
 * PyPy's log (PYPYLOG). Blocks open with "[TICKS] {CATEGORY" and close with "[TICKS] CATEGORY}".
 * For each trace there come, in this order and each only if its category is on: the number of its
 * loop, its bytes, its addresses and name, and its operations.
 */
#include "symbols/files/line_reader.h"
#include "symbols/jit/parsers.h"

#include <inttypes.h>
#include <stdlib.h>

#define STUBS_NAME "PyPy JIT helpers"
#define NO_LOOP INT64_MIN

enum {
    /* The helpers that all traces call fill about 6 KB from a page's start, then comes the first.
     */
    STUBS_SPAN = 8 << 10,
    PAGE = 4 << 10,
    /* A log that starts with a later loop is a forked child's, with older traces before its own. */
    LAST_EARLY_LOOP = 8,
    MAX_TRACE_SIZE = 1 << 28,
    MAX_PATCH_DIGITS = 64,
};

typedef enum { IN_OTHER, IN_ALLOCATION, IN_DUMP, IN_ADDRESSES } Block;

typedef struct {
    const char *name;
    const char *source;
    uint32_t line;
    const char *bridge_name; /* made on first use */
} Loop;

struct PypyParser {
    PieceList *list;
    ClockPair origin;
    double ns_per_tick; /* 0 if times cannot be converted */
    IdTable loop_index;
    GArray *loops;
    GString *scratch;
    const char *last_source;
    bool has_seen_trace;

    LineReader reader;
    Block block;
    uint64_t ticks;
    int64_t bridged_loop; /* of the next bridge */
    uint64_t dump_at;     /* the last dump that may be a whole trace */
    uint64_t dump_address;
    JitPiece trace; /* being read, if it has a name */
    uint64_t table; /* the address that its dump and its operations count from */
    bool is_early_loop;
    JitPiece *last_added;
};

PypyParser *pypy_parser_new(PieceList *list, const ClockPair *earlier, const ClockPair *later)
{
    PypyParser *parser = g_new0(PypyParser, 1);
    parser->list = list;
    if (earlier && later && later->ticks > earlier->ticks && later->time > earlier->time) {
        parser->origin = *earlier;
        parser->ns_per_tick =
            (double)(later->time - earlier->time) / (later->ticks - earlier->ticks);
    }
    parser->loops = g_array_new(FALSE, FALSE, sizeof(Loop));
    parser->scratch = g_string_new(NULL);
    return parser;
}

void pypy_parser_free(PypyParser *parser)
{
    line_reader_clear(&parser->reader);
    id_table_clear(&parser->loop_index);
    g_array_unref(parser->loops);
    g_string_free(parser->scratch, TRUE);
    g_free(parser);
}

void pypy_parser_open(PypyParser *parser, int fd)
{
    line_reader_clear(&parser->reader);
    parser->reader = line_reader_at(fd, 0);
    parser->block = IN_OTHER;
    parser->bridged_loop = NO_LOOP;
    parser->dump_at = 0;
}

static uint64_t time_of(const PypyParser *parser, uint64_t ticks)
{
    if (parser->ns_per_tick == 0)
        return 0;
    double elapsed = (double)(int64_t)(ticks - parser->origin.ticks) * parser->ns_per_tick;
    return (uint64_t)CLAMP(parser->origin.time + elapsed, 1, (double)INT64_MAX);
}

bool pypy_split_position(char *text, const char **function, const char **file, uint32_t *line)
{
    char *semicolon = strchr(text, ';');
    char *mark = semicolon ? g_strrstr(semicolon, "~#") : NULL;
    char *colon = mark ? memrchr(semicolon, ':', mark - semicolon) : NULL;
    char *dash = colon ? memchr(colon, '-', mark - colon) : NULL;
    if (!dash)
        return false;
    *semicolon = *colon = '\0';
    *function = text;
    *file = semicolon + 1;
    *line = strtoul(dash + 1, NULL, 10);
    return true;
}

static Loop describe_loop(PypyParser *parser, char *label, int64_t number)
{
    Loop loop = {0};
    const char *function, *file;
    if (pypy_split_position(label, &function, &file, &loop.line)) {
        g_string_printf(parser->scratch, "%s (%s:%u)", function, file, loop.line);
        if (g_strcmp0(parser->last_source, file) != 0)
            parser->last_source = piece_list_intern(parser->list, file);
        loop.source = parser->last_source;
    } else if (*label) {
        g_string_assign(parser->scratch, label);
    } else {
        g_string_printf(parser->scratch, "PyPy loop %" PRId64, number);
    }
    loop.name = piece_list_intern(parser->list, parser->scratch->str);
    return loop;
}

/* "0xA to 0xB", and for a loop " (bootstrap 0xC)": what serves if the block is cut short. */
static bool take_range(char *text, JitPiece *trace)
{
    if (!take_hex(&text, &trace->start) || !take_prefix(&text, " to ") ||
        !take_hex(&text, &trace->end))
        return false;
    uint64_t entry;
    if (take_prefix(&text, " (bootstrap ") && take_hex(&text, &entry) && *text == ')')
        trace->start = MIN(trace->start, entry);
    return trace->start < trace->end;
}

/* "3 (LABEL) has address ..." */
static void begin_loop(PypyParser *parser, char *text, JitPiece *trace)
{
    static const char CLOSER[] = ") has address ";
    int64_t number = strtoll(text, &text, 10);
    char *closer = take_prefix(&text, " (") ? g_strrstr(text, CLOSER) : NULL;
    if (!closer || !take_range(closer + strlen(CLOSER), trace))
        return;
    *closer = '\0';
    Loop loop = describe_loop(parser, text, number);
    uint32_t index = id_table_intern(&parser->loop_index, number, 0, parser->loops->len);
    g_array_set_size(parser->loops, MAX(parser->loops->len, index + 1));
    g_array_index(parser->loops, Loop, index) = loop;
    trace->name = loop.name;
    trace->source = loop.source;
    trace->line = loop.line;
    parser->is_early_loop = number <= LAST_EARLY_LOOP;
}

/* "0xGUARD has address ..." */
static void begin_bridge(PypyParser *parser, char *text, JitPiece *trace)
{
    uint64_t guard;
    if (!take_hex(&text, &guard) || !take_prefix(&text, " has address ") ||
        !take_range(text, trace))
        return;
    uint32_t index = id_table_find(&parser->loop_index, parser->bridged_loop, 0);
    if (index == ID_NONE) {
        if (parser->bridged_loop == NO_LOOP)
            g_string_printf(parser->scratch, "bridge of PyPy guard 0x%" PRIx64, guard);
        else
            g_string_printf(parser->scratch, "bridge of PyPy loop %" PRId64, parser->bridged_loop);
        trace->name = piece_list_intern(parser->list, parser->scratch->str);
        return;
    }
    Loop *loop = &g_array_index(parser->loops, Loop, index);
    if (!loop->bridge_name) {
        g_string_append(g_string_assign(parser->scratch, "bridge of "), loop->name);
        loop->bridge_name = piece_list_intern(parser->list, parser->scratch->str);
    }
    trace->name = loop->bridge_name;
    trace->source = loop->source;
    trace->line = loop->line;
}

static void add_stubs(PypyParser *parser, uint64_t first_trace)
{
    if (first_trace > STUBS_SPAN)
        piece_list_add(parser->list, &(JitPiece){(first_trace - STUBS_SPAN) / PAGE * PAGE,
                                                 first_trace, .name = STUBS_NAME});
}

static void finish_trace(PypyParser *parser)
{
    JitPiece *trace = &parser->trace;
    if (!trace->name)
        return;
    if (parser->is_early_loop && !parser->has_seen_trace)
        add_stubs(parser, trace->start);
    parser->has_seen_trace = true;
    bool has_table = parser->table && trace->start - parser->table <= UINT16_MAX;
    trace->lead_in = has_table ? trace->start - parser->table : 0;
    if (has_table && parser->dump_address == parser->table)
        trace->bytes_at = parser->dump_at;
    JitPiece *added = piece_list_add(parser->list, trace);
    parser->last_added = has_table ? added : NULL;
    *trace = (JitPiece){0};
    parser->table = parser->dump_at = 0;
    parser->bridged_loop = NO_LOOP;
}

/* A number that a cut has shortened is far below the range, and so is never taken. */
static void read_address_line(PypyParser *parser, char *line)
{
    JitPiece *trace = &parser->trace;
    uint64_t address;
    if (!trace->name) {
        trace->time = time_of(parser, parser->ticks);
        if (take_prefix(&line, "Loop "))
            begin_loop(parser, line, trace);
        else if (take_prefix(&line, "bridge out of Guard "))
            begin_bridge(parser, line, trace);
    } else if (take_prefix(&line, "function: ") || take_prefix(&line, "jump target: ")) {
        if (take_hex(&line, &address) && trace->start - address < MAX_TRACE_SIZE)
            trace->start = address;
    } else if (take_prefix(&line, "end: ")) {
        if (take_hex(&line, &address) && address - trace->end < MAX_TRACE_SIZE)
            trace->end = MAX(trace->end, address);
    } else if (take_prefix(&line, "gc table: ")) {
        take_hex(&line, &parser->table);
    }
}

static void read_allocation_line(PypyParser *parser, char *line)
{
    static const char OF_LOOP[] = " of Loop # ";
    const char *number = take_prefix(&line, "allocating Bridge # ") ? strstr(line, OF_LOOP) : NULL;
    if (number)
        parser->bridged_loop = strtoll(number + strlen(OF_LOOP), NULL, 10);
}

/* Short dumps are patches. A trace's own is the last long one before its addresses. */
static void read_dump_line(PypyParser *parser, char *line)
{
    uint64_t address;
    if (!take_prefix(&line, "CODE_DUMP @") || !take_hex(&line, &address))
        return;
    if (strnlen(line, MAX_PATCH_DIGITS + 1) > MAX_PATCH_DIGITS) {
        parser->dump_at = parser->reader.line_at;
        parser->dump_address = address;
    }
}

static bool read_marker(PypyParser *parser, char *line)
{
    uint64_t ticks;
    if (!take_prefix(&line, "[") || !take_hex(&line, &ticks) || !take_prefix(&line, "] "))
        return false;
    bool opens = take_prefix(&line, "{");
    if (!opens && !g_str_has_suffix(line, "}"))
        return false;
    finish_trace(parser);
    parser->ticks = ticks;
    parser->block = IN_OTHER;
    if (!opens)
        return true;
    if (g_str_equal(line, "jit-backend-addr")) {
        parser->block = IN_ADDRESSES;
    } else if (g_str_equal(line, "jit-mem-looptoken-alloc")) {
        parser->block = IN_ALLOCATION;
    } else if (g_str_equal(line, "jit-backend-dump")) {
        parser->block = IN_DUMP;
    } else if (parser->last_added && take_prefix(&line, "jit-log-opt-")) {
        parser->last_added->lines_at = parser->reader.position;
        parser->last_added = NULL;
    }
    return true;
}

bool pypy_parser_read(PypyParser *parser, bool is_over, GError **error)
{
    parser->last_added = NULL;
    for (char *line; (line = line_reader_next(&parser->reader, is_over));) {
        if (read_marker(parser, line)) {
            if (!piece_list_is_within_limits(parser->list, error))
                return false;
        } else if (parser->block == IN_ADDRESSES) {
            read_address_line(parser, line);
        } else if (parser->block == IN_ALLOCATION) {
            read_allocation_line(parser, line);
        } else if (parser->block == IN_DUMP) {
            read_dump_line(parser, line);
        }
    }
    if (is_over)
        finish_trace(parser);
    return line_reader_check(&parser->reader, error);
}
