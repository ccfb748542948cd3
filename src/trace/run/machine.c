#include "trace/run/machine.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "stats/series.h"

#include <math.h>
#include <sched.h>

typedef struct {
    uint64_t busy;
    uint64_t total;
} CpuTicks;

/* The columns of /proc/stat. The two after these, for guests, are part of the first two. */
enum { COLUMN_IDLE = 3, COLUMN_IO_WAIT = 4, COLUMN_COUNT = 8 };

GArray *machine_cpu_ticks(void)
{
    GArray *cpus = g_array_new(FALSE, TRUE, sizeof(CpuTicks));
    g_autoptr(FILE) file = fopen("/proc/stat", "re");
    char line[BUFSIZ];
    while (file && fgets(line, sizeof line, file) && g_str_has_prefix(line, "cpu")) {
        char *rest = line + strlen("cpu");
        if (!g_ascii_isdigit(*rest))
            continue;
        size_t cpu = g_ascii_strtoull(rest, &rest, 10);
        g_array_set_size(cpus, MAX(cpus->len, cpu + 1));
        CpuTicks *ticks = &g_array_index(cpus, CpuTicks, cpu);
        for (int column = 0; column < COLUMN_COUNT; column++) {
            uint64_t value = g_ascii_strtoull(rest, &rest, 10);
            ticks->total += value;
            ticks->busy += column == COLUMN_IDLE || column == COLUMN_IO_WAIT ? 0 : value;
        }
    }
    return cpus;
}

void machine_cpu_percent(const GArray *before, GArray *percent)
{
    g_autoptr(GArray) after = machine_cpu_ticks();
    for (size_t cpu = 0; cpu < MIN(before->len, after->len); cpu++) {
        const CpuTicks *start = &g_array_index(before, CpuTicks, cpu);
        const CpuTicks *end = &g_array_index(after, CpuTicks, cpu);
        double total = (double)end->total - (double)start->total;
        double busy = (double)end->busy - (double)start->busy;
        series_add(percent, total > 0 ? round(1000 * CLAMP(busy / total, 0, 1)) / 10 : NAN);
    }
}

/*
 * The work is the C library's, so that it does not depend on how perfsmith was compiled. Stored
 * runs are compared with it: do not change it.
 */
static double time_probe(void)
{
    enum { SLICES = 5, STEPS = 1500 };
    g_autoptr(GArray) slices = series_new();
    for (int slice = 0; slice < SLICES; slice++) {
        double started = monotonic_seconds();
        char text[64];
        for (unsigned step = 0; step < STEPS; step++)
            g_snprintf(text, sizeof text, "%u %s %x", step, "probe", step * step);
        series_add(slices, monotonic_seconds() - started);
    }
    return SLICES * series_median(slices);
}

double machine_probe_seconds(int core)
{
    cpu_set_t ours;
    if (core < 0 || sched_getaffinity(0, sizeof ours, &ours) < 0)
        return time_probe();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    sched_setaffinity(0, sizeof one, &one);
    double seconds = time_probe();
    sched_setaffinity(0, sizeof ours, &ours);
    return seconds;
}
