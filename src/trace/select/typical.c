#include "trace/select/typical.h"

#include "stats/series.h"

#include <math.h>

/* The logs of one input's times, and of the probes beside them. */
typedef struct {
    GArray *times;
    GArray *probes;
} Timings;

static void clear_timings(void *timings)
{
    g_array_unref(((Timings *)timings)->times);
    g_array_unref(((Timings *)timings)->probes);
}

static Timings timings_of(const GPtrArray *runs, RunTime which)
{
    Timings timings = {series_new(), series_new()};
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        if (run_time(run, which) > 0 && run_probe(run, which) > 0) {
            series_add(timings.times, log(run_time(run, which)));
            series_add(timings.probes, log(run_probe(run, which)));
        }
    }
    return timings;
}

/* How strongly the time follows the probe among runs on one input: not at all if it only sleeps. */
static double find_sensitivity(const GArray *inputs)
{
    Covariation sum = {.squares = PROBE_DOUBT};
    for (size_t i = 0; i < inputs->len; i++) {
        const Timings *timings = &g_array_index(inputs, Timings, i);
        covariation_add(&sum, timings->probes, timings->times);
    }
    return fmax(covariation_slope(&sum), 0);
}

static double average_probe(const GArray *inputs)
{
    g_autoptr(GArray) all = series_new();
    for (size_t i = 0; i < inputs->len; i++) {
        const GArray *probes = g_array_index(inputs, Timings, i).probes;
        g_array_append_vals(all, probes->data, probes->len);
    }
    return series_mean(all);
}

double *typical_seconds(const GPtrArray *inputs, RunTime which)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Timings));
    g_array_set_clear_func(all, clear_timings);
    for (size_t i = 0; i < inputs->len; i++) {
        Timings timings = timings_of(inputs->pdata[i], which);
        g_array_append_val(all, timings);
    }
    double sensitivity = find_sensitivity(all);
    double average = average_probe(all);
    double *seconds = g_new0(double, all->len + 1);
    for (size_t i = 0; i < all->len; i++) {
        Timings *timings = &g_array_index(all, Timings, i);
        series_subtract(timings->times, sensitivity, timings->probes);
        seconds[i] = exp(series_trimmed_mean(timings->times) + sensitivity * average);
    }
    return seconds;
}
