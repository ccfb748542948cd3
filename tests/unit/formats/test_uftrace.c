/* Made-up traces, whose figures are known without replaying them. */
#include "formats/uftrace/reader.h"
#include "profile/calls.h"
#include "support/test.h"

#include <linux/perf_event.h>

enum { FUNCTIONS = 8, BASE = 0x10000, FUNCTION_BYTES = 0x100, TID = 7 };

typedef struct {
    GByteArray *records;
    GByteArray *switches[2];
    uint64_t now;
    size_t calls_left;
    unsigned open[FUNCTIONS];
    CallFigures expected[FUNCTIONS];
} Maker;

static void add_record(Maker *maker, bool is_exit, uint64_t depth, uint64_t function)
{
    uint64_t address = BASE + FUNCTION_BYTES * function + 4;
    uint64_t record[] = {maker->now, is_exit | 5 << 3 | depth << 6 | address << 16};
    g_byte_array_append(maker->records, (guint8 *)record, sizeof record);
}

static void add_switch(Maker *maker, uint16_t misc)
{
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t time;
    } event = {{PERF_RECORD_SWITCH, misc, sizeof event}, TID, TID, maker->now};
    g_byte_array_append(maker->switches[g_test_rand_bit()], (guint8 *)&event, sizeof event);
}

static uint64_t work(Maker *maker)
{
    uint64_t time = g_test_rand_int_range(1, 1000);
    maker->now += time;
    return time;
}

static void make_call(Maker *maker, unsigned depth)
{
    int function = g_test_rand_int_range(0, FUNCTIONS);
    uint64_t start = maker->now;
    CallFigures call = {.calls = 1};
    add_record(maker, false, depth, function);
    maker->open[function]++;
    call.self = work(maker);
    if (g_test_rand_int_range(0, 50) == 0) {
        add_switch(maker, PERF_RECORD_MISC_SWITCH_OUT);
        call.waiting = work(maker);
        add_switch(maker, 0);
        call.self += work(maker);
    }
    for (int i = g_test_rand_int_range(0, 5); i > 0 && depth < 14 && maker->calls_left; i--) {
        maker->calls_left--;
        make_call(maker, depth + 1);
        call.self += work(maker);
    }
    add_record(maker, true, depth, function);
    call.total = --maker->open[function] ? 0 : maker->now - start;
    call.self_min = call.self_max = call.self;
    call_figures_add(&maker->expected[function], &call);
}

static void put(const Scratch *scratch, const char *name, const void *bytes, size_t size)
{
    g_autofree char *path = scratch_path(scratch, name);
    g_assert_true(g_file_set_contents_full(path, size ? bytes : "", (gssize)size, 0, 0600, NULL));
}

static void put_text(const Scratch *scratch, const char *name, const char *text)
{
    put(scratch, name, text, strlen(text));
}

static void put_and_free(const Scratch *scratch, const char *name, GByteArray *bytes)
{
    put(scratch, name, bytes->data, bytes->len);
    g_byte_array_unref(bytes);
}

static Scratch *make_trace(size_t calls, Maker *maker)
{
    *maker = (Maker){g_byte_array_new(), {g_byte_array_new(), g_byte_array_new()}, 1000, calls};
    while (maker->calls_left > 0)
        make_call(maker, 0);
    Scratch *scratch = test_scratch();
    const char header[40] = "Ftrace!\0\4\0\0\0\x28\0\1\2\x63\3";
    put(scratch, "info", header, sizeof header);
    put_text(scratch, "task.txt",
             "SESS timestamp=0.000000001 pid=7 sid=ab exename=\"/my app\"\n"
             "TASK timestamp=0.000000002 tid=7 pid=7\n");
    put_text(scratch, "sid-ab.map", "10000-20000 r-xp 00000000 00:00 0    /my app build-id:12cd\n");
    /* The file of this name is another program's. */
    put_text(scratch, "my app.sym", "# build-id: 9999\n0 00001000 T wrong\n");
    g_autoptr(GString) symbols = g_string_new("# path name: /my app\n# build-id: 12cd\n");
    for (int i = 0; i < FUNCTIONS; i++)
        g_string_append_printf(symbols, "%016x %08x T f%d\n", i * FUNCTION_BYTES, 16, i);
    put_text(scratch, "my app-12cd.sym", symbols->str);
    put_and_free(scratch, "7.dat", maker->records);
    put_and_free(scratch, "perf-cpu0.dat", maker->switches[0]);
    put_and_free(scratch, "perf-cpu1.dat", maker->switches[1]);
    return scratch;
}

static void check_figures(const Profile *profile, const Maker *maker)
{
    g_autoptr(GArray) functions = profile_calls(profile);
    g_assert_cmpuint(functions->len, ==, FUNCTIONS + 1);
    for (size_t i = 0; i < functions->len; i++) {
        const CallFigures *found = &g_array_index(functions, CallFigures, i);
        if (g_str_equal(found->name, "linux:schedule"))
            continue;
        g_assert_cmpint(found->name[0], ==, 'f');
        const CallFigures *expected = &maker->expected[found->name[1] - '0'];
        g_assert_cmpstr(found->binary, ==, "/my app");
        g_assert_cmpuint(found->calls, ==, expected->calls);
        g_assert_cmpuint(found->total, ==, expected->total);
        g_assert_cmpuint(found->self, ==, expected->self);
        g_assert_cmpuint(found->self_min, ==, expected->self_min);
        g_assert_cmpuint(found->self_max, ==, expected->self_max);
        g_assert_cmpuint(found->waiting, ==, expected->waiting);
    }
}

static Profile *read_and_check(size_t calls)
{
    Maker maker;
    g_autoptr(Scratch) scratch = make_trace(calls, &maker);
    g_autoptr(GError) error = NULL;
    Profile *profile = uftrace_read(scratch->path, NULL, &error);
    g_assert_no_error(error);
    check_figures(profile, &maker);
    return profile;
}

TEST(random_calls_and_switches_give_their_figures)
{
    for (size_t calls = 1000; calls < 30000; calls *= 3)
        profile_free(read_and_check(calls));
}

TEST(figures_stay_exact_when_there_are_too_many_paths_to_keep)
{
    enum { CALLS = 700000, MOST_PATHS = 530000 };
    g_autoptr(Profile) profile = read_and_check(CALLS);
    g_assert_cmpuint(profile->samples->len, <, MOST_PATHS);
}

static GArray *read_segments(const Scratch *scratch, Profile **profile)
{
    GArray *segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    g_autoptr(GError) error = NULL;
    *profile = uftrace_read_with_segments(scratch->path, segments, &error);
    g_assert_no_error(error);
    return segments;
}

TEST(segments_add_up_to_each_functions_self_time)
{
    Maker maker;
    g_autoptr(Scratch) scratch = make_trace(3000, &maker);
    g_autoptr(Profile) profile = NULL;
    g_autoptr(GArray) segments = read_segments(scratch, &profile);
    uint64_t self[FUNCTIONS] = {0};
    uint64_t first_segments[FUNCTIONS] = {0};
    for (size_t i = 0; i < segments->len; i++) {
        const Segment *segment = &g_array_index(segments, Segment, i);
        int function = segment->function[1] - '0';
        self[function] += segment->self;
        first_segments[function] += segment_after(segment) ? 0 : segment->count;
    }
    for (int function = 0; function < FUNCTIONS; function++) {
        g_assert_cmpuint(self[function], ==, maker.expected[function].self);
        g_assert_cmpuint(first_segments[function], ==, maker.expected[function].calls);
    }
}

TEST(too_many_segments_are_forgotten_and_the_figures_stay)
{
    Maker maker;
    g_autoptr(Scratch) scratch = make_trace(50000, &maker);
    g_autoptr(Profile) profile = NULL;
    g_autoptr(GArray) segments = read_segments(scratch, &profile);
    g_assert_cmpuint(segments->len, ==, 0);
    check_figures(profile, &maker);
}

TEST(damage_anywhere_gives_a_profile_or_an_error)
{
    static const char *const names[] = {"info",       "task.txt",      "7.dat",
                                        "sid-ab.map", "perf-cpu0.dat", "my app-12cd.sym"};
    for (int trial = 0; trial < 200; trial++) {
        Maker maker;
        g_autoptr(Scratch) scratch = make_trace(200, &maker);
        const char *name = names[trial % G_N_ELEMENTS(names)];
        g_autofree char *path = scratch_path(scratch, name);
        g_autofree char *content = NULL;
        gsize size;
        g_assert_true(g_file_get_contents(path, &content, &size, NULL));
        content[g_test_rand_int_range(0, (int)size + 1)] = (char)g_test_rand_int();
        put(scratch, name, content,
            g_test_rand_bit() ? size : (size_t)g_test_rand_int_range(0, (int)size + 1));
        g_autoptr(GError) error = NULL;
        g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(Segment));
        g_autoptr(Profile) profile =
            g_test_rand_bit() ? uftrace_read(scratch->path, NULL, &error)
                              : uftrace_read_with_segments(scratch->path, segments, &error);
        g_assert_true(profile || error_is(error, ERROR_CORRUPT) ||
                      error_is(error, ERROR_UNSUPPORTED));
    }
}
