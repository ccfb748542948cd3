#include "trace/compare/places.h"

#include "base/clock.h"
#include "stats/series.h"

#include <math.h>

/* Of a function's change. */
static const double MOST = 0.6;

/* All of a function's segments between the same two calls. */
typedef struct {
    const char *function;
    const char *after;
    const char *before;
    double added; /* nanoseconds, over one run on each input */
} Place;

static int compare_places(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Place *first = left;
    const Place *second = right;
    int order = strcmp(first->function, second->function);
    order = order ? order : g_strcmp0(first->after, second->after);
    return order ? order : g_strcmp0(first->before, second->before);
}

/* Scales each run to last `seconds`, which takes the machine's pace out, and adds their mean. */
static void add_runs(GTree *places, const GPtrArray *runs, double seconds)
{
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        double scale = seconds / run_own_seconds(run) / runs->len;
        for (size_t j = 0; j < run->segments->len; j++) {
            const Segment *segment = &g_array_index(run->segments, Segment, j);
            Place key = {segment->function, segment_after(segment), segment_before(segment)};
            Place *place = g_tree_lookup(places, &key);
            if (!place) {
                place = g_memdup2(&key, sizeof key);
                g_tree_insert(places, place, place);
            }
            place->added += scale * (double)segment->self;
        }
    }
}

static double typical_own_seconds(const GPtrArray *runs)
{
    g_autoptr(GArray) seconds = series_new();
    for (size_t i = 0; i < runs->len; i++)
        series_add(seconds, run_own_seconds(runs->pdata[i]));
    return series_median(seconds);
}

/* `added` is the function's nanoseconds, over one run on each input. */
static void locate(MovedFunction *function, GTree *places, double added)
{
    double largest = MOST;
    for (GTreeNode *node = g_tree_lower_bound(places, &(Place){function->name}); node;
         node = g_tree_node_next(node)) {
        const Place *place = g_tree_node_value(node);
        if (!g_str_equal(place->function, function->name))
            break;
        if (place->added / added > largest) {
            largest = place->added / added;
            function->after = place->after;
            function->before = place->before;
        }
    }
}

/* Of the own time of all threads, which may be several times the run's. */
static double find_growth(const GArray *strata, const GArray *moved, double one_percent)
{
    double own = 0;
    for (size_t i = 0; i < strata->len; i++)
        own += typical_own_seconds(g_array_index(strata, Stratum, i).runs[OLD]) * NS_PER_SECOND;
    double added = 0;
    for (size_t i = 0; i < moved->len; i++)
        added += g_array_index(moved, MovedFunction, i).run_percent * one_percent;
    return 1 + added / own;
}

void places_find(const GArray *strata, GArray *moved)
{
    double one_percent = strata_run_nanoseconds(strata, FIGURE_OWN) / 100;
    double growth = find_growth(strata, moved, one_percent);
    g_autoptr(GTree) places = g_tree_new_full(compare_places, NULL, g_free, NULL);
    for (size_t i = 0; i < strata->len && moved->len > 0; i++) {
        const Stratum *stratum = &g_array_index(strata, Stratum, i);
        if (!runs_have_segments(stratum->runs[OLD]) || !runs_have_segments(stratum->runs[NEW]))
            continue;
        double seconds = typical_own_seconds(stratum->runs[OLD]);
        add_runs(places, stratum->runs[OLD], -seconds);
        add_runs(places, stratum->runs[NEW], growth * seconds);
    }
    for (size_t i = 0; i < moved->len; i++) {
        MovedFunction *function = &g_array_index(moved, MovedFunction, i);
        locate(function, places, function->run_percent * one_percent);
    }
}
