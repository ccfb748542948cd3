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

TEST(an_outlier_leaves_the_trimmed_mean_alone)
{
    g_autoptr(GArray) values = g_array_append_vals(series_new(), (double[]){900, 2, 0, 3, 7}, 5);
    g_assert_cmpfloat_with_epsilon(series_trimmed_mean(values), 4, 1e-12);
    g_array_set_size(values, 1);
    g_assert_cmpfloat(series_trimmed_mean(values), ==, 0);
}

TEST(groups_share_a_slope_whatever_their_levels)
{
    Covariation sum = {0};
    for (int level = 0; level < 100; level += 40) {
        g_autoptr(GArray) causes =
            g_array_append_vals(series_new(), (double[]){level, level + 1}, 2);
        g_autoptr(GArray) effects =
            g_array_append_vals(series_new(), (double[]){-level, 3 - level}, 2);
        covariation_add(&sum, causes, effects);
    }
    g_assert_cmpfloat_with_epsilon(covariation_slope(&sum), 3, 1e-12);
}
