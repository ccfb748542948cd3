#include "trace/compare/strata.h"

#include "base/clock.h"

#include <math.h>

static void clear_stratum(void *stratum)
{
    g_ptr_array_unref(((Stratum *)stratum)->runs[OLD]);
    g_ptr_array_unref(((Stratum *)stratum)->runs[NEW]);
}

GArray *strata_new(void)
{
    GArray *strata = g_array_new(FALSE, FALSE, sizeof(Stratum));
    g_array_set_clear_func(strata, clear_stratum);
    return strata;
}

void strata_add_traced(GArray *strata, const Stratum *all, const char *const tracing[BUILDS])
{
    Stratum traced = {{runs_traced_with(all->runs[OLD], tracing[OLD]),
                       runs_traced_with(all->runs[NEW], tracing[NEW])}};
    if (traced.runs[OLD]->len > 0 && traced.runs[NEW]->len > 0)
        g_array_append_val(strata, traced);
    else
        clear_stratum(&traced);
}

double strata_figure(const GArray *strata, int build, const char *function, Figure which)
{
    double sum = 0;
    for (size_t i = 0; i < strata->len; i++)
        sum += runs_figure(g_array_index(strata, Stratum, i).runs[build], function, which);
    return sum;
}

double strata_calls_change_percent(const GArray *strata, const char *function)
{
    double old_calls = strata_figure(strata, OLD, function, FIGURE_CALLS);
    return 100 * (strata_figure(strata, NEW, function, FIGURE_CALLS) / old_calls - 1);
}

double strata_run_nanoseconds(const GArray *strata, Figure which)
{
    double seconds = 0;
    for (size_t i = 0; i < strata->len; i++) {
        const GPtrArray *runs = g_array_index(strata, Stratum, i).runs[OLD];
        double plain = runs_time(runs, TIME_PLAIN, 0.5);
        double span = runs_time(runs, TIME_SPAN, 0.5);
        seconds += which == FIGURE_TOTAL && !isnan(plain) ? plain : fmax(plain, span);
    }
    return seconds * NS_PER_SECOND;
}
