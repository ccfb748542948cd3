#include "formats/compress.h"
#include "formats/format.h"
#include "profile/totals.h"
#include "support/test.h"

static char *write_text(const Profile *profile)
{
    g_autoptr(GBytes) written = format_find_writer("folded", NULL)->write(&(Export){profile}, NULL);
    return g_strndup(g_bytes_get_data(written, NULL), g_bytes_get_size(written));
}

static char *refold(const void *data, size_t size, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_autoptr(Profile) profile = format_read(&(Source){"test", .bytes = bytes}, error);
    return profile ? write_text(profile) : NULL;
}

static void assert_reads_as(const char *text, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *result = refold(text, strlen(text), &error);
    g_assert_no_error(error);
    g_assert_cmpstr(result, ==, expected);
}

static void assert_refused(const char *text, ErrorCode code, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(refold(text, strlen(text), &error));
    assert_failure(error, code, words);
}

#define CLEAN "main;f(int, char) 41\nmain 2\n"

TEST(files_as_people_save_them_read_alike)
{
    const char *const spellings[] = {
        CLEAN,
        "main;f(int, char) 41\r\nmain 2\r\n",
        "main;f(int, char) 41\rmain 2\r",
        "\xef\xbb\xbfmain;f(int, char) 41\nmain 2",
        "\n# from host 12\n\n  main;f(int, char)\t41  \n\nmain   2\n\n",
        "My profile\nstack,count\n\"main;f(int, char)\",41\n,\nmain,2,\n",
        "\"main;f(int, char)\";\"41\"\n\"main\";\"2\"\n",
        "\"main;f(int, char) 41\"\nmain 2\n",
        "stack;count\n\"main;f(int, char)\";41\nmain;2\n",
        "\"main;f(int, char)\",41\nmain,2\nTotal,43\n",
        "main; f(int, char); 4.1e1\nmain 1.0\nmain 1\n",
        "main;f(int, char) 41\nmain 2\nmain;cut_sho",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        assert_reads_as(spellings[i], CLEAN);
}

TEST(gzip_and_utf16_are_read)
{
    size_t size;
    g_autofree char *wide = g_convert(CLEAN, -1, "UTF-16", "UTF-8", NULL, &size, NULL);
    g_autofree char *from_wide = refold(wide, size, NULL);
    g_assert_cmpstr(from_wide, ==, CLEAN);
    g_autoptr(GBytes) packed = deflate_bytes(CLEAN, strlen(CLEAN), FRAMING_GZIP, 1);
    g_autofree char *unpacked =
        refold(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed), NULL);
    g_assert_cmpstr(unpacked, ==, CLEAN);
}

TEST(counts_stay_exact)
{
    assert_reads_as("a 18446744073709551615\n", "a 18446744073709551615\n");
    assert_reads_as("a 0.25\nb 2\n", "a 250\nb 2000\n");
    assert_reads_as("a 0.000025\nb 2\n", "a 25\nb 2000000\n");
}

TEST(a_count_alone_is_an_empty_stack)
{
    assert_reads_as("main;work 5\n 2\nmain 1\n", "main;work 5\n[unknown] 2\nmain 1\n");
    assert_reads_as(" 2\r\nmain 1\r\n", "[unknown] 2\nmain 1\n");
    assert_reads_as("main,1\n,2\n\"\",3\n4\n", "main 1\n[unknown] 9\n");
    assert_reads_as("2026\nmain 1\n12", "main 1\n");
    assert_refused(" 1\n 2\n 3\n", ERROR_UNSUPPORTED, "known format");
}

TEST(a_leaf_may_end_in_a_number)
{
    const char *const files[] = {
        "main;worker 1 50\nmain;worker 2 70\n",
        "main;a.py line 12 5\nmain;b.py line 3 7\n",
        "main;pass 1 5\nmain;rest 7\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        assert_reads_as(files[i], files[i]);
    assert_reads_as("a;b 1\t2\na;c 3\t4\n", "a;b 1 2\na;c 3 4\n");
    assert_reads_as("a;b 1; 2\na;c 3; 4\n", "a;b 1 2\na;c 3 4\n");
}

/* Stack i has first * scale / (i + 1), rounded down to a multiple of `scale`. -1: no counts. */
static int64_t inferred_samples(int stacks, uint64_t first, uint64_t scale, const char *more)
{
    g_autoptr(GString) text = g_string_new(more);
    for (int i = 0; i < stacks; i++)
        g_string_append_printf(text, "main;f%d %" G_GUINT64_FORMAT "\n", i,
                               first / (i + 1) * scale);
    g_autoptr(GBytes) bytes = g_bytes_new(text->str, text->len);
    g_autoptr(Profile) profile = format_read(&(Source){"test", .bytes = bytes}, NULL);
    return profile_metric(profile, 0)->without_count ? -1 : (int64_t)totals_sample_count(profile);
}

TEST(only_counts_of_samples_are_taken_as_samples)
{
    g_assert_cmpint(inferred_samples(3, 600, 1, ""), ==, 1100);
    g_assert_cmpint(inferred_samples(50000, 50000, 1, ""), >, 500000);
    /* Nanoseconds at 999 Hz. */
    g_assert_cmpint(inferred_samples(3, 601, 1001001, ""), ==, 1101);
    g_assert_cmpint(inferred_samples(3, 601, 1001001, "[not sampled] 123456789\n"), ==, 1101);
    /* Microseconds, cycles at a changing period, and bytes. */
    g_assert_cmpint(inferred_samples(100, 1000003, 1, ""), ==, -1);
    g_assert_cmpint(inferred_samples(5, 3000000019, 1, "start 1\nexec 2\n"), ==, -1);
    g_assert_cmpint(inferred_samples(20, 101, 16, ""), ==, -1);
    g_assert_cmpint(inferred_samples(2, 2, 1000000, ""), ==, -1);
}

TEST(what_is_ambiguous_is_refused_by_line)
{
    assert_refused("a 1\na;b 1,234\n", ERROR_CORRUPT, "line 2: the count");
    assert_refused("a 1\na;b -3\n", ERROR_CORRUPT, "line 2: the count");
    assert_refused("a 1\na;b\nc 2\n", ERROR_CORRUPT, "line 2 does not end in a count");
    assert_refused("a;b 1 2\na;c 3 4\n", ERROR_UNSUPPORTED, "two counts");
    assert_refused("Some notes\non nothing\n", ERROR_UNSUPPORTED, "known format");
}

TEST(a_stack_past_the_depth_limit_is_refused)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 1000001; i++)
        g_string_append(text, "f;");
    g_string_append(text, " 1\n");
    assert_refused(text->str, ERROR_LIMIT, "frames");
}

TEST(stacks_merge_by_name_and_names_stay_on_their_line)
{
    g_autoptr(Profile) profile = profile_new();
    profile_add_metric(profile, &(Metric){"cycles"});
    ModuleId module = profile_add_module(profile, &(Module){MODULE_ELF, "/lib/libx.so"});
    for (uint64_t offset = 0; offset < 2; offset++) {
        LocationId stack[] = {profile_add_location(profile, module, offset),
                              profile_add_location(profile, module, 100 + offset)};
        profile_set_frames(profile, stack[0], (Frame[]){{"[u8; 4]"}, {"two\nlines"}}, 2);
        profile_add_sample(profile, &(Sample){profile_add_stack(profile, stack, 2), 0, 0, 1, 10});
    }
    profile_add_sample(profile, &(Sample){profile_add_stack(profile, NULL, 0), 0, 0, 1, 3});
    g_autofree char *text = write_text(profile);
    g_assert_cmpstr(text, ==, "[libx.so];two\\x0alines;[u8: 4] 20\n[unknown] 3\n");
}

TEST(random_stacks_come_back_exactly)
{
    const char *const names[] = {"main", "operator new", "f(a, b)", "λ", "e", "x-1e5", "\"q"};
    for (int round = 0; round < 50; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int line = g_test_rand_int_range(1, 40); line > 0; line--) {
            g_string_append_printf(text, "root%d", line);
            for (int depth = g_test_rand_int_range(0, 30); depth > 0; depth--)
                g_string_append_printf(text, ";%s",
                                       names[g_test_rand_int_range(0, G_N_ELEMENTS(names))]);
            g_string_append_printf(text, " %d\n", g_test_rand_int_range(1, INT32_MAX));
        }
        assert_reads_as(text->str, text->str);
    }
}
