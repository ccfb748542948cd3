#include "support/test.h"

#include "formats/bolt/bolt_input.h"

static void add(FdataSum *sum, const char *text)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    fdata_sum_add(sum, bytes);
}

TEST(equal_branches_add_and_broken_lines_are_left_out)
{
    g_auto(FdataSum) sum = {0};
    add(&sum, "1 main 14 1 a\\ b/1 0 1 5\n1 f 1 1 f 9 0 2\n1 f 1 1 f 9 0 99");
    add(&sum, "1 main 14 1 a\\ b/1 0 2 6\n1 f 1 1 1 f 1 1 f 9 0 7\n\n");
    g_autoptr(GBytes) merged = fdata_sum_encode(&sum);
    g_assert_cmpstr(g_bytes_get_data(merged, NULL), ==,
                    "1 f 1 1 f 9 0 2\n1 main 14 1 a\\ b/1 0 3 11\n");
    g_assert_cmpuint(sum.total, ==, 13);
}
