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

static inline double series_at(const GArray *series, size_t place)
{
    return g_array_index(series, double, place);
}

/* These sort the series, and give NaN for an empty one. `fraction` is from 0 to 1. */
double series_quantile(GArray *series, double fraction);
double series_median(GArray *series);
/* Without the lowest fifth and the highest. */
double series_trimmed_mean(GArray *series);

/* NaN for an empty series. */
double series_mean(const GArray *series);

/* Adds to `steps` the distance from each value to the next. */
void series_add_steps(GArray *steps, const GArray *values);

/* Takes `factor` times each value of `other` from the one in the same place of `series`. */
void series_subtract(GArray *series, double factor, const GArray *other);

/* The median when each value counts by its positive weight, interpolated. NaN for none. */
double series_weighted_median(const GArray *series, const GArray *weights);

/* The slope that several groups of points share, each about its own mean. */
typedef struct {
    double products;
    double squares;
} Covariation;

void covariation_add(Covariation *sum, const GArray *causes, const GArray *effects);

static inline double covariation_slope(const Covariation *sum)
{
    return sum->products / sum->squares;
}
