#include "stats/series.h"
#include "support/test.h"

TEST(weights_move_the_median)
{
    g_autoptr(GArray) values = g_array_append_vals(series_new(), (double[]){9, 1, 2, 4}, 4);
    g_autoptr(GArray) equal = g_array_append_vals(series_new(), (double[]){1, 1, 1, 1}, 4);
    g_autoptr(GArray) uneven = g_array_append_vals(series_new(), (double[]){2, 1, 1, 1}, 4);
    g_assert_cmpfloat(series_weighted_median(values, equal), ==, 3);
    g_assert_cmpfloat(series_weighted_median(values, uneven), ==, 4);
    g_assert_cmpfloat(series_median(values), ==, 3);
}
