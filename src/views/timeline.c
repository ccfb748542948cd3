#include "views/timeline.h"

#include "base/clock.h"
#include "base/order.h"
#include "views/cells.h"

enum { MINUTE = 60, HOUR = 3600, DAY = 86400 };

static int64_t round_step(int64_t shortest_ns)
{
    static const int64_t round_seconds[] = {
        1,          2,           5,           10,   20,       30,       MINUTE,   2 * MINUTE,
        5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(round_seconds); i++) {
        if (round_seconds[i] * NS_PER_SECOND >= shortest_ns)
            return round_seconds[i] * NS_PER_SECOND;
    }
    int64_t seconds = (shortest_ns / NS_PER_SECOND / DAY + 1) * DAY;
    return MIN(seconds, INT64_MAX / NS_PER_SECOND / 2) * NS_PER_SECOND;
}

static int shortest_first(const void *left, const void *right)
{
    return -larger_first((*(const ProfileEntry *const *)left)->duration_ns,
                         (*(const ProfileEntry *const *)right)->duration_ns);
}

/* Nothing is known of time within a profile, so steps shorter than the usual one would mislead. */
static bool choose_step(Store *store, const HistoryQuery *query, int64_t shortest_ns,
                        int64_t *step_ns, GError **error)
{
    enum { SAMPLED_PROFILES = 200, JITTER_PERCENT = 5 };
    unsigned kinds =
        KIND_BIT(PROFILE_RECORDING) | KIND_BIT(PROFILE_IMPORT) | KIND_BIT(PROFILE_WINDOW);
    g_autoptr(GPtrArray) entries =
        store_list_profiles(store, query, kinds, SAMPLED_PROFILES, error);
    if (!entries)
        return false;
    g_ptr_array_sort(entries, shortest_first);
    if (entries->len > 0) {
        const ProfileEntry *median = entries->pdata[entries->len / 2];
        shortest_ns = MAX(shortest_ns, median->duration_ns / 100 * (100 - JITTER_PERCENT));
    }
    *step_ns = round_step(shortest_ns);
    return true;
}

static int by_step_and_build(const void *left_total, const void *right_total,
                             void *unused G_GNUC_UNUSED)
{
    const BinaryTotal *left = left_total;
    const BinaryTotal *right = right_total;
    if (left->start_ns != right->start_ns)
        return left->start_ns < right->start_ns ? -1 : 1;
    const char *texts[][2] = {{left->path, right->path},
                              {left->build_id, right->build_id},
                              {left->metric, right->metric},
                              {left->unit, right->unit}};
    int order = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(texts) && order == 0; i++)
        order = g_strcmp0(texts[i][0], texts[i][1]);
    return order;
}

/* What of `amount` lies before `time_ns`, at an even rate. Parts so taken sum to the whole. */
static uint64_t part_before(const BinaryTotal *total, uint64_t amount, int64_t time_ns)
{
    if (time_ns <= total->start_ns)
        return 0;
    if (time_ns - total->start_ns >= total->duration_ns)
        return amount;
    return (unsigned __int128)amount * (time_ns - total->start_ns) / total->duration_ns;
}

/* `steps` is a set of BinaryTotal, whose strings are borrowed. */
static void spread(GTree *steps, const Timeline *timeline, const BinaryTotal *total)
{
    int64_t step_ns = timeline->step_ns;
    int64_t end_ns = MIN(total->start_ns + MAX(total->duration_ns, 1), timeline->until_ns);
    int64_t first_ns = MAX(total->start_ns, timeline->since_ns) / step_ns * step_ns;
    for (int64_t start_ns = first_ns; start_ns < end_ns; start_ns += step_ns) {
        BinaryTotal key = *total;
        key.start_ns = start_ns;
        key.samples = key.value = 0;
        BinaryTotal *sum = g_tree_lookup(steps, &key);
        if (!sum) {
            sum = g_memdup2(&key, sizeof key);
            g_tree_insert(steps, sum, sum);
        }
        sum->samples =
            saturating_add(sum->samples, part_before(total, total->samples, start_ns + step_ns) -
                                             part_before(total, total->samples, start_ns));
        sum->value =
            saturating_add(sum->value, part_before(total, total->value, start_ns + step_ns) -
                                           part_before(total, total->value, start_ns));
    }
}

static Table *rows_of(GTree *steps)
{
    Table *table = table_new((const Column[]){
        {"start_time"}, {"binary"}, {"build_id"}, {"event"}, {"unit"}, {"samples"}, {"self"}, {0}});
    for (GTreeNode *node = g_tree_node_first(steps); node; node = g_tree_node_next(node)) {
        const BinaryTotal *total = g_tree_node_key(node);
        table_add_time(table, total->start_ns);
        table_add_text(table, total->path);
        table_add_text(table, total->build_id);
        table_add_text(table, total->metric);
        table_add_text(table, total->unit);
        table_add_uint(table, total->samples);
        table_add_uint(table, total->value);
    }
    return table;
}

/* The steps at the range's ends are whole, with what the step before them spills into them. */
static HistoryQuery widen(const HistoryQuery *query, int64_t step_ns)
{
    HistoryQuery wide = *query;
    wide.since_ns = MAX(query->since_ns / step_ns - 1, 0) * step_ns;
    if (query->until_ns && query->until_ns < INT64_MAX - step_ns)
        wide.until_ns = (query->until_ns + step_ns - 1) / step_ns * step_ns;
    return wide;
}

static GPtrArray *load_totals(Store *store, const HistoryQuery *query, int64_t *step_ns,
                              GError **error)
{
    for (;;) {
        int64_t asked_ns = *step_ns;
        HistoryQuery wide = widen(query, asked_ns);
        g_autoptr(GPtrArray) totals = history_timeline(store, &wide, step_ns, error);
        if (!totals || *step_ns == asked_ns || (!query->since_ns && !query->until_ns))
            return g_steal_pointer(&totals);
    }
}

Timeline *timeline_new(Store *store, const HistoryQuery *query, size_t steps, GError **error)
{
    int64_t first_ns;
    int64_t last_ns;
    if (!history_extent(store, &first_ns, &last_ns, error))
        return NULL;
    Timeline timeline = {
        .since_ns = query->since_ns ? query->since_ns : first_ns,
        .until_ns = query->until_ns ? query->until_ns : last_ns + 1,
    };
    int64_t shortest_ns = (timeline.until_ns - timeline.since_ns) / (int64_t)MAX(steps, 1);
    if (!choose_step(store, query, shortest_ns, &timeline.step_ns, error))
        return NULL;
    g_autoptr(GPtrArray) totals = load_totals(store, query, &timeline.step_ns, error);
    if (!totals)
        return NULL;
    g_autoptr(GTree) sums = g_tree_new_full(by_step_and_build, NULL, g_free, NULL);
    for (size_t i = 0; i < totals->len; i++)
        spread(sums, &timeline, totals->pdata[i]);
    timeline.rows = rows_of(sums);
    return g_memdup2(&timeline, sizeof timeline);
}

void timeline_free(Timeline *timeline)
{
    table_free(timeline->rows);
    g_free(timeline);
}
