#include "support/test.h"

#include "base/text.h"

TEST(printable_keeps_text_and_spells_out_controls)
{
    g_autofree char *text = text_printable("é\033[2J\xc2\x9b\xff\n");
    g_assert_cmpstr(text, ==, "é\\x1b[2J\\xc2\\x9b\\xff\\x0a");
}

TEST(joined_command_splits_back)
{
    char *words[] = {"a b", "it's", "$(x)", "", "--plain=1", NULL};
    g_autofree char *joined = text_join_command(words);
    g_auto(GStrv) split = text_split_command(joined, "--test", NULL);
    g_assert_cmpstrv(split, words);
}

TEST(quantities_take_common_spellings)
{
    double seconds = 0;
    uint64_t bytes = 0;
    g_assert_true(text_parse_duration("1.5 Min", &seconds, NULL));
    g_assert_cmpfloat(seconds, ==, 90);
    g_assert_true(text_parse_duration("7", &seconds, NULL));
    g_assert_cmpfloat(seconds, ==, 7);
    g_assert_true(text_parse_duration("1h 30min", &seconds, NULL));
    g_assert_cmpfloat(seconds, ==, 5400);
    g_assert_true(text_parse_size("2GiB", &bytes, NULL));
    g_assert_cmpuint(bytes, ==, UINT64_C(2) << 30);
    const char *wrong[] = {"",        "-1",   "1,5s", "nan",  "3 parsecs",
                           "1 s sec", "0x10", "1h30", "1 2s", "1.2.3"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        g_assert_false(text_parse_duration(wrong[i], &seconds, NULL));
}
