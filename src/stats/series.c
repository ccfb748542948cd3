#include "stats/series.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

double series_quantile(GArray *series, double fraction)
{
    if (series->len == 0)
        return NAN;
    gsl_sort((double *)series->data, 1, series->len);
    return gsl_stats_quantile_from_sorted_data((double *)series->data, 1, series->len, fraction);
}

double series_median(GArray *series)
{
    return series_quantile(series, 0.5);
}

double series_trimmed_mean(GArray *series)
{
    static const double TRIMMED = 0.2;
    if (series->len == 0)
        return NAN;
    gsl_sort((double *)series->data, 1, series->len);
    return gsl_stats_trmean_from_sorted_data(TRIMMED, (double *)series->data, 1, series->len);
}

double series_mean(const GArray *series)
{
    return series->len ? gsl_stats_mean((double *)series->data, 1, series->len) : NAN;
}

void series_add_steps(GArray *steps, const GArray *values)
{
    for (size_t i = 1; i < values->len; i++)
        series_add(steps,
                   fabs(g_array_index(values, double, i) - g_array_index(values, double, i - 1)));
}

void series_subtract(GArray *series, double factor, const GArray *other)
{
    for (size_t i = 0; i < series->len; i++)
        g_array_index(series, double, i) -= factor * g_array_index(other, double, i);
}

double series_weighted_median(const GArray *series, const GArray *weights)
{
    if (series->len == 0)
        return NAN;
    g_autofree double *values = g_memdup2(series->data, series->len * sizeof(double));
    g_autofree double *shares = g_memdup2(weights->data, series->len * sizeof(double));
    gsl_sort2(values, 1, shares, 1, series->len);
    /* Each value stands in the middle of its weight. */
    double left = (gsl_stats_mean(shares, 1, series->len) * series->len - shares[0]) / 2;
    for (size_t i = 0; i + 1 < series->len; i++) {
        double step = (shares[i] + shares[i + 1]) / 2;
        if (left <= step)
            return values[i] + (values[i + 1] - values[i]) * left / step;
        left -= step;
    }
    return values[series->len - 1];
}

void covariation_add(Covariation *sum, const GArray *causes, const GArray *effects)
{
    double mean = series_mean(causes);
    for (size_t i = 0; i < causes->len; i++) {
        double cause = g_array_index(causes, double, i) - mean;
        sum->products += cause * g_array_index(effects, double, i);
        sum->squares += cause * cause;
    }
}
