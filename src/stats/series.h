/* Summaries of a GArray of doubles. */
#pragma once

#include <glib.h>

static inline GArray *series_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(double));
}

static inline void series_add(GArray *series, double value)
{
    g_array_append_val(series, value);
}

/* These sort the series, and give NaN for an empty one. `fraction` is from 0 to 1. */
double series_quantile(GArray *series, double fraction);
double series_median(GArray *series);

/* The median when each value counts by its positive weight, interpolated. NaN for none. */
double series_weighted_median(const GArray *series, const GArray *weights);
