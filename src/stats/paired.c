#include "stats/paired.h"

#include <math.h>

static const double ERROR_RATE = 0.05;
/* Of the prior on mean / deviation. It moves where the interval is tightest, never its validity. */
static const double PRIOR_PRECISION = 1;
/* Keeps the logarithm finite for a run below the clock's resolution. */
static const double SHORTEST_SECONDS = 1e-6;

enum { MOST_PAIRS_FORESEEN = 1000000 };

void paired_add(Paired *paired, double old_seconds, double new_seconds)
{
    double ratio = log(fmax(old_seconds, SHORTEST_SECONDS) / fmax(new_seconds, SHORTEST_SECONDS));
    double step = ratio - paired->mean;
    paired->count++;
    paired->mean += step / (double)paired->count;
    paired->squares += step * (ratio - paired->mean);
}

/* The distance from the mean at which the mixture's likelihood ratio reaches 1 / ERROR_RATE. */
static double radius(double count, double variance)
{
    double weight = count + PRIOR_PRECISION;
    double threshold = pow(ERROR_RATE * ERROR_RATE * PRIOR_PRECISION / weight, 1 / count);
    double explained = (1 - threshold) * weight / count;
    return explained < 1 ? sqrt(variance * explained / (1 - explained)) : INFINITY;
}

Speedup paired_speedup(const Paired *paired)
{
    double count = (double)paired->count;
    double reach = paired->count > 1 ? radius(count, paired->squares / count) : INFINITY;
    return (Speedup){expm1(paired->mean), expm1(paired->mean - reach), expm1(paired->mean + reach)};
}

size_t paired_needed(const Paired *paired, double bound)
{
    if (paired->count < 2)
        return 0;
    double variance = paired->squares / (double)(paired->count - 1);
    double distance = fabs(paired->mean - log1p(bound));
    for (size_t count = paired->count + 1; count < MOST_PAIRS_FORESEEN; count += 1 + count / 16) {
        if (radius((double)count, variance) < distance)
            return count;
    }
    return 0;
}
