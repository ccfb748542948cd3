#include "trace/compare/parts.h"

#include "stats/series.h"
#include "trace/run/run_segments.h"

#include <math.h>

static void clear_times(void *times)
{
    for (int build = 0; build < BUILDS; build++) {
        g_array_unref(((PartTimes *)times)->nanoseconds[build]);
        g_array_unref(((PartTimes *)times)->logs[build]);
    }
}

static void part_free(void *part)
{
    if (part)
        g_array_unref(((Part *)part)->times);
    g_free(part);
}

static Part *part_new(PartKind kind, const Segment *segment)
{
    Part *part = g_new(Part, 1);
    *part = (Part){kind, *segment, g_array_new(FALSE, FALSE, sizeof(PartTimes))};
    g_array_set_clear_func(part->times, clear_times);
    return part;
}

static double time_in_run(const Part *part, const TraceRun *run)
{
    if (part->kind == PART_SEGMENT)
        return (double)trace_run_segment(run, &part->segment)->self;
    Figure figure = part->kind == PART_WAITING ? FIGURE_WAITING : FIGURE_SELF;
    return run_figure(run, part->segment.function, figure);
}

static void add_times(Part *part, const GArray *strata, size_t stratum)
{
    PartTimes times = {.stratum = stratum};
    for (int build = 0; build < BUILDS; build++) {
        const GPtrArray *runs = g_array_index(strata, Stratum, stratum).runs[build];
        times.nanoseconds[build] = series_new();
        times.logs[build] = series_new();
        for (size_t i = 0; i < runs->len; i++)
            series_add(times.nanoseconds[build], time_in_run(part, runs->pdata[i]));
    }
    g_array_append_val(part->times, times);
}

/* With every input, so that the place in `times` is the stratum. */
static Part *function_part(const GArray *strata, const char *name, PartKind kind)
{
    Part *part = part_new(kind, &(Segment){.function = name});
    for (size_t i = 0; i < strata->len; i++)
        add_times(part, strata, i);
    return part;
}

/* If the builds make other calls, time has gone from one segment to another; only the sum tells. */
static bool is_regular(const Segment *segment, const Stratum *stratum)
{
    uint64_t fewest[BUILDS] = {UINT64_MAX, UINT64_MAX};
    uint64_t most[BUILDS] = {0, 0};
    for (int build = 0; build < BUILDS; build++) {
        for (size_t i = 0; i < stratum->runs[build]->len; i++) {
            const Segment *own = trace_run_segment(stratum->runs[build]->pdata[i], segment);
            if (!own)
                return false;
            fewest[build] = MIN(fewest[build], own->count);
            most[build] = MAX(most[build], own->count);
        }
    }
    return fewest[OLD] <= most[NEW] && fewest[NEW] <= most[OLD];
}

static GPtrArray *list_segment_parts(const GArray *strata)
{
    GPtrArray *parts = g_ptr_array_new_with_free_func(part_free);
    g_autoptr(GTree) by_segment = g_tree_new(segment_compare);
    for (size_t i = 0; i < strata->len; i++) {
        const Stratum *stratum = &g_array_index(strata, Stratum, i);
        const GArray *segments = first_run(stratum->runs[OLD])->segments;
        for (size_t j = 0; j < segments->len; j++) {
            const Segment *segment = &g_array_index(segments, Segment, j);
            if (!is_regular(segment, stratum))
                continue;
            Part *part = g_tree_lookup(by_segment, segment);
            if (!part) {
                part = part_new(PART_SEGMENT, segment);
                g_ptr_array_add(parts, part);
                g_tree_insert(by_segment, &part->segment, part);
            }
            add_times(part, strata, i);
        }
    }
    return parts;
}

static double least_p_value(const Part *part)
{
    RankTest test = {0};
    for (size_t i = 0; i < part->times->len; i++) {
        const PartTimes *times = &g_array_index(part->times, PartTimes, i);
        rank_test_add(&test, times->nanoseconds[OLD], times->nanoseconds[NEW]);
    }
    return rank_test_result(&test).least_p;
}

static void take_from_rest(Part *rest, const Part *part)
{
    for (size_t i = 0; i < part->times->len; i++) {
        const PartTimes *times = &g_array_index(part->times, PartTimes, i);
        PartTimes *left = &g_array_index(rest->times, PartTimes, times->stratum);
        for (int build = 0; build < BUILDS; build++)
            series_subtract(left->nanoseconds[build], 1, times->nanoseconds[build]);
    }
}

static void keep_telling_times(Part *part)
{
    for (size_t i = part->times->len; i-- > 0;) {
        PartTimes *times = &g_array_index(part->times, PartTimes, i);
        for (int build = 0; build < BUILDS; build++) {
            g_autoptr(GArray) sorted = g_array_copy(times->nanoseconds[build]);
            times->typical[build] = fmax(series_median(sorted), 0);
            for (size_t run = 0; run < sorted->len; run++)
                series_add(
                    times->logs[build],
                    log(fmax(series_at(times->nanoseconds[build], run), 0) + MOVED_TIME_FLOOR));
        }
        if (fmax(times->typical[OLD], times->typical[NEW]) < LEAST_TELLING_NS)
            g_array_remove_index_fast(part->times, i);
    }
}

/* Takes the part. */
static void add_if_telling(GPtrArray *parts, Part *part)
{
    keep_telling_times(part);
    if (part->times->len > 0)
        g_ptr_array_add(parts, part);
    else
        part_free(part);
}

static int compare_parts(const void *left, const void *right)
{
    return segment_compare(&(*(Part *const *)left)->segment, &(*(Part *const *)right)->segment);
}

GPtrArray *parts_list(const GArray *strata, const GPtrArray *names, double significance)
{
    g_autoptr(GPtrArray) segments = list_segment_parts(strata);
    g_ptr_array_sort(segments, compare_parts);
    double level = significance / (segments->len + names->len);
    GPtrArray *parts = g_ptr_array_new_with_free_func(part_free);
    for (size_t i = 0, next = 0; i < names->len; i++) {
        Part *rest = function_part(strata, names->pdata[i], PART_REST);
        for (; next < segments->len; next++) {
            Part *part = segments->pdata[next];
            if (!g_str_equal(part->segment.function, names->pdata[i]))
                break;
            if (least_p_value(part) <= level) {
                take_from_rest(rest, part);
                add_if_telling(parts, g_steal_pointer(&segments->pdata[next]));
            }
        }
        add_if_telling(parts, rest);
        add_if_telling(parts, function_part(strata, names->pdata[i], PART_WAITING));
    }
    return parts;
}
