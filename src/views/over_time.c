#include "views/over_time.h"

#include "base/clock.h"
#include "base/order.h"
#include "profile/calls.h"
#include "profile/grouping.h"
#include "profile/quantity.h"
#include "profile/threads.h"
#include "profile/time_slices.h"

static void add_amount(Table *table, uint64_t value, const char *unit)
{
    table_add_uint(table, value);
    table_show_as(table, "%s", value ? quantity_text(value, unit).text : "-");
}

static MetricId find_metric_with_states(const Profile *profile)
{
    MetricId wall = profile_find_metric(profile, WALL_METRIC);
    return wall != ID_NONE ? wall : profile_find_metric(profile, CALLS_METRIC);
}

/* People are spared the states that no thread was in. */
static Table *states_table_new(const Threads *threads)
{
    enum { FIRST_STATE = 4 };
    Column columns[FIRST_STATE + WALL_STATE_COUNT + 1] = {
        {"name", "Thread"}, {"pid"}, {"tid"}, {"life", "Life"}};
    for (WallState state = 0; state < WALL_STATE_COUNT; state++) {
        columns[FIRST_STATE + state].key = wall_state_names(state)->key;
        for (size_t i = 0; i < threads->all->len; i++) {
            if (threads_at(threads, i)->states[state] > 0)
                columns[FIRST_STATE + state].heading = wall_state_names(state)->heading;
        }
    }
    return table_new(columns);
}

DEFINE_DESCENDING(by_running_time, ThreadTotals, states[WALL_RUNNING])

Table *states_table(const Profile *profile, size_t limit, size_t *left_out, GError **error)
{
    MetricId metric = find_metric_with_states(profile);
    if (metric == ID_NONE) {
        set_error(error, ERROR_NOT_FOUND,
                  "this profile has no wall time; 'perfsmith record --wall' records it, as does "
                  "'perf record --switch-events'");
        return NULL;
    }
    g_autoptr(Threads) threads = threads_new(profile, metric);
    g_array_sort(threads->all, by_running_time);
    Table *table = states_table_new(threads);
    size_t count = limit ? MIN(limit, threads->all->len) : threads->all->len;
    for (size_t i = 0; i < count; i++) {
        const ThreadTotals *thread = threads_at(threads, i);
        table_add_text(table, thread->name);
        table_add_uint(table, thread->labels.pid);
        table_add_uint(table, thread->labels.tid);
        add_amount(table, thread->total, "nanoseconds");
        for (WallState state = 0; state < WALL_STATE_COUNT; state++)
            add_amount(table, thread->states[state], "nanoseconds");
    }
    *left_out = threads->all->len - count;
    return table;
}

/* Goes through the moments row by row. */
typedef struct {
    const Grouping *grouping;
    const TimeSlices *slices;
    MetricId metric;
    size_t next;
    uint64_t *by_group; /* the running time of the present row; all zero between rows */
} SliceWalk;

typedef struct {
    uint64_t running;
    uint64_t ready;
    uint64_t blocked;
    GroupId hottest; /* or ID_NONE */
    uint64_t hottest_value;
} SliceRow;

static GroupId leaf_group(const Grouping *grouping, const Sample *sample)
{
    size_t depth, count;
    const LocationId *stack = profile_stack(grouping->profile, sample->stack, &depth);
    return depth ? *grouping_members(grouping, stack[0], &count) : grouping->of_empty_stack;
}

static SliceRow take_row(SliceWalk *walk, size_t end_slice)
{
    const Profile *profile = walk->grouping->profile;
    SliceRow row = {.hottest = ID_NONE};
    g_autoptr(GArray) touched = g_array_new(FALSE, FALSE, sizeof(GroupId));
    for (; walk->next < walk->slices->moments->len; walk->next++) {
        const Moment *moment = time_slices_moment(walk->slices, walk->next);
        const Sample *sample = profile_sample(profile, moment->sample);
        if (moment->slice >= end_slice)
            break;
        if (sample->metric != walk->metric)
            continue;
        WallState state = wall_state_of(profile, sample);
        if (state != WALL_RUNNING) {
            *(state == WALL_READY ? &row.ready : &row.blocked) += moment->value;
            continue;
        }
        row.running += moment->value;
        GroupId group = leaf_group(walk->grouping, sample);
        g_array_append_val(touched, group);
        if ((walk->by_group[group] += moment->value) > row.hottest_value) {
            row.hottest = group;
            row.hottest_value = walk->by_group[group];
        }
    }
    for (size_t i = 0; i < touched->len; i++)
        walk->by_group[g_array_index(touched, GroupId, i)] = 0;
    return row;
}

static Table *slices_table_new(bool has_states)
{
    return table_new((Column[]){
        {"event"},
        {"start_seconds", "From"},
        {"end_seconds", "To"},
        {"running", has_states ? "Running" : "Self"},
        {"ready", has_states ? "Ready" : NULL},
        {"blocked", has_states ? "Blocked" : NULL},
        {"hottest_percent", "Share"},
        {"hottest", "Hottest function"},
        {0},
    });
}

static void add_slice_start(Table *table, const TimeSlices *slices, size_t slice)
{
    double seconds = (double)(slice * slices->slice_ns) / NS_PER_SECOND;
    table_add_number(table, seconds);
    table_show_as(table, "%.*f s", slices->slice_ns < NS_PER_SECOND / 1000 ? 5 : 3, seconds);
}

Table *slices_table(const Profile *profile, MetricId metric, size_t rows, GError **error)
{
    if (profile->samples->len == 0)
        return slices_table_new(false);
    g_autoptr(TimeSlices) slices = time_slices_require(profile, error);
    if (!slices)
        return NULL;
    g_autoptr(Grouping) grouping = grouping_new(profile, &(GroupingOptions){.merge_unnamed = true});
    g_autofree uint64_t *by_group = g_new0(uint64_t, grouping->groups->len);
    SliceWalk walk = {grouping, slices, metric, .by_group = by_group};
    size_t first = time_slices_moment(slices, 0)->slice;
    size_t end = time_slices_moment(slices, slices->moments->len - 1)->slice + 1;
    size_t step = rows ? (end - first + rows - 1) / rows : 1;
    const Metric *event = profile_metric(profile, metric);
    Table *table = slices_table_new(metric == find_metric_with_states(profile));
    for (size_t slice = first; slice < end; slice += step) {
        SliceRow row = take_row(&walk, slice + step);
        table_add_text(table, event->name);
        add_slice_start(table, slices, slice);
        add_slice_start(table, slices, MIN(slice + step, end));
        add_amount(table, row.running, event->unit);
        add_amount(table, row.ready, event->unit);
        add_amount(table, row.blocked, event->unit);
        table_add_number(table, percent_of(row.hottest_value, row.running));
        table_show_as(table, "%.0f%%", percent_of(row.hottest_value, row.running));
        table_add_text(table,
                       row.hottest == ID_NONE ? NULL : grouping_group(grouping, row.hottest)->name);
    }
    return table;
}
