#include "trace/compare/moved.h"

#include "stats/rank.h"
#include "stats/series.h"

void moved_keep_significant(GArray *functions, double significance)
{
    g_autoptr(GArray) p_values = series_new();
    for (size_t i = 0; i < functions->len; i++)
        series_add(p_values, g_array_index(functions, MovedFunction, i).p_value);
    rank_adjust_for_many(p_values);
    for (size_t i = functions->len; i-- > 0;) {
        g_array_index(functions, MovedFunction, i).p_value = series_at(p_values, i);
        if (series_at(p_values, i) > significance)
            g_array_remove_index_fast(functions, i);
    }
}

static int compare_slowdowns(const void *left, const void *right)
{
    double left_share = ((const MovedFunction *)left)->run_percent;
    double right_share = ((const MovedFunction *)right)->run_percent;
    return (left_share < right_share) - (left_share > right_share);
}

void moved_rank(GArray *functions, double run_nanoseconds)
{
    for (size_t i = 0; i < functions->len; i++) {
        MovedFunction *function = &g_array_index(functions, MovedFunction, i);
        function->run_percent = 100 * function->added / run_nanoseconds;
    }
    g_array_sort(functions, compare_slowdowns);
}
