#include "trace/compare/slopes.h"

#include "stats/series.h"

/* Until the runs show otherwise, a part follows the pace one to one. In squared log units. */
static const double PRIOR_WEIGHT = 0.2;

/* Sums of products. */
typedef struct {
    Covariation time_by_pace;
    Covariation time_by_probe;
    Covariation probe_by_pace;
} Moments;

static void add_moments(Moments *moments, const PartTimes *times, const Paces *paces, int build)
{
    if (times->typical[build] < LEAST_TELLING_NS)
        return;
    g_autoptr(GArray) logs = moved_logs(times->nanoseconds[build]);
    covariation_add(&moments->time_by_pace, paces->logs[build], logs);
    covariation_add(&moments->time_by_probe, paces->probes[build], logs);
    covariation_add(&moments->probe_by_pace, paces->logs[build], paces->probes[build]);
}

/* Least squares in two unknowns, by Cramer's rule. */
Slopes slopes_fit(const Part *part, const GArray *all_paces)
{
    double prior_slope = part->kind == PART_WAITING ? WAITING_SLOPE : 1;
    Moments moments = {
        .time_by_pace = {.products = prior_slope * PRIOR_WEIGHT, .squares = PRIOR_WEIGHT},
        .time_by_probe = {.squares = PRIOR_WEIGHT},
    };
    for (size_t i = 0; i < part->times->len; i++) {
        const PartTimes *times = &g_array_index(part->times, PartTimes, i);
        for (int build = 0; build < BUILDS; build++)
            add_moments(&moments, times, &g_array_index(all_paces, Paces, times->stratum), build);
    }
    Covariation pace = moments.time_by_pace;
    Covariation probe = moments.time_by_probe;
    double shared = moments.probe_by_pace.products;
    double determinant = pace.squares * probe.squares - shared * shared;
    return (Slopes){(pace.products * probe.squares - probe.products * shared) / determinant,
                    (probe.products * pace.squares - pace.products * shared) / determinant};
}

GArray *slopes_apply(Slopes slopes, const PartTimes *times, const Paces *paces, int build)
{
    GArray *logs = moved_logs(times->nanoseconds[build]);
    series_subtract(logs, slopes.pace, paces->logs[build]);
    series_subtract(logs, slopes.probe, paces->probes[build]);
    return logs;
}
