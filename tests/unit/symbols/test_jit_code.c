#include "support/test.h"
#include "symbols/jit/static_map.h"

#include <sys/mman.h>

enum { PIECES = 60, SPACE = 300, ROUNDS = 50 };

typedef struct {
    unsigned start, size;
} Span;

/* A perf map whose line N is named "piece N" and is marked as written at time N + 1. */
static JitCode *read_spans(const Span *spans)
{
    g_autoptr(GString) text = g_string_new(NULL);
    SizeMark marks[PIECES];
    for (unsigned i = 0; i < PIECES; i++) {
        marks[i] = (SizeMark){i + 1, text->len};
        g_string_append_printf(text, "%x %x piece %u\n", spans[i].start, spans[i].size, i);
    }
    AUTO_FD int fd = memfd_create("map", MFD_CLOEXEC);
    g_assert_true(file_write_all(fd, text->str, text->len, "map", NULL));
    JitCode *code = jit_code_new(NULL, NULL);
    g_assert_true(jit_code_read(code, &(JitFile){JIT_PERF_MAP, fd, 0, marks, PIECES}, NULL));
    return code;
}

static void make_spans(Span *spans)
{
    for (unsigned i = 0; i < PIECES; i++)
        spans[i] = (Span){g_test_rand_int_range(0, SPACE), g_test_rand_int_range(1, 30)};
}

/* The last span written by `time`, or else the first one after; -1 if none holds the address. */
static int expected_piece(const Span *spans, unsigned address, uint64_t time)
{
    int found = -1;
    for (unsigned i = 0; i < PIECES; i++) {
        if (address - spans[i].start < spans[i].size && (i + 1 <= time || found < 0))
            found = (int)i;
    }
    return found;
}

TEST(a_search_by_time_agrees_with_a_scan)
{
    for (int round = 0; round < ROUNDS; round++) {
        Span spans[PIECES];
        make_spans(spans);
        g_autoptr(JitCode) code = read_spans(spans);
        for (unsigned address = 0; address < SPACE; address++) {
            uint64_t time = g_test_rand_int_range(0, PIECES + 2);
            JitMatch match = jit_code_find(code, address, time);
            int found = match.piece ? (int)match.piece->order : -1;
            g_assert_cmpint(found, ==, expected_piece(spans, address, time));
            g_assert_true(match.first_time <= time && time <= match.last_time);
            g_assert_cmpint(found, ==, expected_piece(spans, address, match.first_time));
            g_assert_cmpint(found, ==, expected_piece(spans, address, match.last_time));
        }
    }
}

static bool collect(const GString *text, void *data, GError **error G_GNUC_UNUSED)
{
    g_string_append(data, text->str);
    return true;
}

static void paint(const char *map, int *owners)
{
    g_auto(GStrv) lines = g_strsplit(map, "\n", -1);
    uint64_t last_end = 0;
    for (char **line = lines; **line; line++) {
        char *rest;
        uint64_t start = g_ascii_strtoull(*line, &rest, 16);
        uint64_t size = g_ascii_strtoull(rest, &rest, 16);
        g_assert_true(start >= last_end && size > 0);
        last_end = start + size;
        for (uint64_t address = start; address < MIN(last_end, SPACE); address++)
            owners[address] = (int)g_ascii_strtoll(rest + strlen(" piece "), NULL, 10);
    }
}

TEST(a_static_map_has_no_overlaps_and_the_newest_name_everywhere)
{
    for (int round = 0; round < ROUNDS; round++) {
        Span spans[PIECES];
        make_spans(spans);
        g_autoptr(JitCode) code = read_spans(spans);
        g_autoptr(GString) map = g_string_new(NULL);
        size_t overwritten;
        g_assert_true(jit_write_static_map(code, 0, collect, map, &overwritten, NULL));
        int owners[SPACE];
        memset(owners, -1, sizeof owners);
        paint(map->str, owners);
        for (unsigned address = 0; address < SPACE; address++)
            g_assert_cmpint(owners[address], ==, expected_piece(spans, address, UINT64_MAX));
    }
}
