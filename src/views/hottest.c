#include "views/hottest.h"

#include "base/order.h"
#include "profile/filter.h"
#include "profile/quantity.h"
#include "store/attempts.h"

/* By event or, with `only_event`, by path. The sums borrow their strings. */
static GArray *sum_totals(const GPtrArray *totals, const char *only_event)
{
    GArray *sums = g_array_new(FALSE, FALSE, sizeof(BinaryTotal));
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < totals->len; i++) {
        const BinaryTotal *total = totals->pdata[i];
        if (total->value == 0 || (only_event && !g_str_equal(total->metric, only_event)))
            continue;
        const char *key = only_event ? total->path : total->metric;
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, key));
        if (number == 0) {
            g_array_append_vals(sums, total, 1);
            g_hash_table_insert(numbers, (char *)key, GSIZE_TO_POINTER(sums->len));
            continue;
        }
        BinaryTotal *sum = &g_array_index(sums, BinaryTotal, number - 1);
        sum->samples = saturating_add(sum->samples, total->samples);
        sum->value = saturating_add(sum->value, total->value);
    }
    return sums;
}

static bool is_of_cpu(const BinaryTotal *event)
{
    return filter_matches_event("cpu-clock", event->metric) ||
           filter_matches_event("cycles", event->metric);
}

static int most_usual_first(const void *left_event, const void *right_event)
{
    const BinaryTotal *left = left_event;
    const BinaryTotal *right = right_event;
    if (is_of_cpu(left) != is_of_cpu(right))
        return is_of_cpu(left) ? -1 : 1;
    return larger_first(left->samples, right->samples);
}

DEFINE_DESCENDING(largest_first, BinaryTotal, value)

static bool write_row(Store *store, const char *host, const BinaryTotal *binary, uint64_t whole,
                      Json *json, GError **error)
{
    AttemptQuery latest = {.host = host, .path = binary->path, .limit = 1};
    g_autoptr(GPtrArray) attempts = store_find_attempts(store, &latest, error);
    if (!attempts)
        return false;
    json_begin_object(json, NULL);
    json_string(json, "binary", binary->path);
    json_uint(json, "self", binary->value);
    json_double(json, "self_percent", percent_of(binary->value, whole));
    const Attempt *attempt = attempts->len > 0 ? attempts->pdata[0] : NULL;
    if (attempt)
        json_int(json, "attempt_id", attempt->id);
    else
        json_null(json, "attempt_id");
    json_string(json, "verdict", attempt ? attempt->verdict : NULL);
    json_string(json, "reason", attempt ? attempt->reason : NULL);
    json_end_object(json);
    return true;
}

/* Returns the one with this name, the first if that is NULL, or else one without samples. */
static BinaryTotal write_events(const GPtrArray *totals, const char *name, Json *json)
{
    g_autoptr(GArray) events = sum_totals(totals, NULL);
    g_array_sort(events, most_usual_first);
    BinaryTotal chosen = {.metric = name};
    json_begin_array(json, "events");
    for (size_t i = 0; i < events->len; i++) {
        const BinaryTotal *event = &g_array_index(events, BinaryTotal, i);
        json_string(json, NULL, event->metric);
        if (name ? g_str_equal(name, event->metric) : i == 0)
            chosen = *event;
    }
    json_end_array(json);
    return chosen;
}

bool hottest_write_json(Store *store, const HistoryQuery *query, const char *event, size_t limit,
                        Json *json, GError **error)
{
    g_autoptr(GPtrArray) totals = history_binaries(store, query, error);
    if (!totals)
        return false;
    json_begin_object(json, NULL);
    BinaryTotal whole = write_events(totals, event, json);
    json_string(json, "event", whole.metric);
    json_string(json, "unit", whole.unit);
    g_autoptr(GArray) binaries = sum_totals(totals, whole.metric);
    g_array_sort(binaries, largest_first);
    json_begin_array(json, "rows");
    for (size_t i = 0; i < MIN(binaries->len, limit); i++) {
        if (!write_row(store, query->host, &g_array_index(binaries, BinaryTotal, i), whole.value,
                       json, error))
            return false;
    }
    json_end_array(json);
    json_uint(json, "left_out", binaries->len - MIN(binaries->len, limit));
    json_end_object(json);
    return true;
}
