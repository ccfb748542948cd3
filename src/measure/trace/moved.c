#include "measure/trace/moved.h"

#include "stats/series.h"

#include <math.h>

GArray *moved_log_times(const GPtrArray *runs, const char *name, Figure figure, bool is_per_call)
{
    GArray *times = series_new();
    for (size_t i = 0; i < runs->len; i++) {
        double calls = is_per_call ? fmax(run_figure(runs->pdata[i], name, FIGURE_CALLS), 1) : 1;
        series_add(times,
                   log((run_figure(runs->pdata[i], name, figure) + MOVED_TIME_FLOOR) / calls));
    }
    return times;
}

static int compare_p_values(const void *left, const void *right)
{
    double left_p = ((const MovedFunction *)left)->p_value;
    double right_p = ((const MovedFunction *)right)->p_value;
    return (left_p > right_p) - (left_p < right_p);
}

static int compare_slowdowns(const void *left, const void *right)
{
    double left_share = ((const MovedFunction *)left)->run_percent;
    double right_share = ((const MovedFunction *)right)->run_percent;
    return (left_share < right_share) - (left_share > right_share);
}

void moved_keep_significant(GArray *functions, double significance)
{
    g_array_sort(functions, compare_p_values);
    double adjusted = 0;
    size_t kept = 0;
    for (; kept < functions->len; kept++) {
        MovedFunction *function = &g_array_index(functions, MovedFunction, kept);
        adjusted = MAX(adjusted, function->p_value * (double)(functions->len - kept));
        if (adjusted > significance)
            break;
        function->p_value = adjusted;
    }
    g_array_set_size(functions, kept);
    g_array_sort(functions, compare_slowdowns);
}
