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
