#include "trace/run/run_segments.h"

#include "base/order.h"

#include <stdlib.h>

enum { MOST_KEPT = 256 };

/* A segment is stored as a row of numbers, since names would make it larger than the trace. */
enum { CELL_SELF, CELL_COUNT, CELL_FUNCTION, CELL_EVENTS, CELLS = CELL_EVENTS + SEGMENT_EVENTS };

/* From 1, in the order of the run's functions; 0 for NULL or one that the run does not have. */
static int64_t function_number(const TraceRun *run, const char *name)
{
    const CallFigures *function = name ? trace_run_function(run, name) : NULL;
    return function ? function - &g_array_index(run->functions, CallFigures, 0) + 1 : 0;
}

static const char *function_name(const TraceRun *run, int64_t number)
{
    return number > 0 ? g_array_index(run->functions, CallFigures, number - 1).name : NULL;
}

static void segment_to_row(const TraceRun *run, const Segment *segment, int64_t *row)
{
    row[CELL_SELF] = (int64_t)MIN(segment->self, INT64_MAX);
    row[CELL_COUNT] = (int64_t)segment->count;
    row[CELL_FUNCTION] = function_number(run, segment->function);
    for (size_t i = 0; i < SEGMENT_EVENTS; i++) {
        int64_t number = function_number(run, segment->events[i].function);
        row[CELL_EVENTS + i] = segment->events[i].is_return ? -number : number;
    }
}

static void add_row(TraceRun *run, const int64_t *row)
{
    Segment segment = {
        .function = function_name(run, row[CELL_FUNCTION]),
        .count = row[CELL_COUNT],
        .self = row[CELL_SELF],
    };
    for (size_t i = 0; i < SEGMENT_EVENTS; i++) {
        int64_t number = row[CELL_EVENTS + i];
        segment.events[i] = (CallEvent){function_name(run, llabs(number)), number < 0};
    }
    if (segment.function)
        g_array_append_val(run->segments, segment);
}

/* Segments that differed only in calls that the run does not have are now one. */
static void sort_and_merge(GArray *segments)
{
    g_array_sort(segments, segment_compare);
    size_t kept = 0;
    for (size_t i = 0; i < segments->len; i++) {
        const Segment *segment = &g_array_index(segments, Segment, i);
        Segment *last = kept ? &g_array_index(segments, Segment, kept - 1) : NULL;
        if (last && segment_compare(last, segment) == 0) {
            last->count += segment->count;
            last->self += segment->self;
        } else {
            g_array_index(segments, Segment, kept++) = *segment;
        }
    }
    g_array_set_size(segments, kept);
}

DEFINE_DESCENDING(compare_times, Segment, self)

/*
 * A call that longjmp or exec left counts as its caller's self time. Its segments would count that
 * time again, and show by adding up to more than their function has.
 */
static void drop_unfinished(const TraceRun *run, GArray *segments)
{
    g_autofree uint64_t *sums = g_new0(uint64_t, run->functions->len + 1);
    for (size_t i = 0; i < segments->len; i++) {
        const Segment *segment = &g_array_index(segments, Segment, i);
        sums[function_number(run, segment->function)] += segment->self;
    }
    for (size_t i = segments->len; i-- > 0;) {
        const char *name = g_array_index(segments, Segment, i).function;
        const CallFigures *function = trace_run_function(run, name);
        if (!function || sums[function_number(run, name)] > function->self)
            g_array_remove_index_fast(segments, i);
    }
}

void trace_run_set_segments(TraceRun *run, GArray *segments)
{
    drop_unfinished(run, segments);
    g_array_sort(segments, compare_times);
    for (size_t i = 0; i < MIN(segments->len, MOST_KEPT); i++) {
        int64_t row[CELLS];
        segment_to_row(run, &g_array_index(segments, Segment, i), row);
        if (row[CELL_SELF] >= LEAST_TELLING_NS)
            add_row(run, row);
    }
    sort_and_merge(run->segments);
}

const Segment *trace_run_segment(const TraceRun *run, const Segment *like)
{
    if (run->segments->len == 0)
        return NULL;
    return bsearch(like, run->segments->data, run->segments->len, sizeof(Segment), segment_compare);
}

void trace_run_write_segments(const TraceRun *run, Json *json)
{
    json_begin_array(json, "stretches");
    for (size_t i = 0; i < run->segments->len; i++) {
        int64_t row[CELLS];
        segment_to_row(run, &g_array_index(run->segments, Segment, i), row);
        json_begin_array(json, NULL);
        for (size_t cell = 0; cell < CELLS; cell++)
            json_int(json, NULL, row[cell]);
        json_end_array(json);
    }
    json_end_array(json);
}

static bool read_row(Document *cells, int64_t *row)
{
    if (!YAJL_IS_ARRAY(cells) || cells->u.array.len != CELLS)
        return false;
    for (size_t cell = 0; cell < CELLS; cell++) {
        Document *value = cells->u.array.values[cell];
        if (!YAJL_IS_INTEGER(value) || value->u.number.i < (cell < CELL_EVENTS ? 0 : -INT32_MAX))
            return false;
        row[cell] = value->u.number.i;
    }
    return true;
}

/* A name that was not UTF-8 is stored in another spelling, and may now sort elsewhere. */
static void renumber(const TraceRun *run, const Document *functions, int64_t *row)
{
    for (size_t cell = CELL_FUNCTION; cell < CELLS; cell++) {
        size_t place = llabs(row[cell]);
        bool is_known = place > 0 && place <= functions->u.object.len;
        int64_t number = is_known ? function_number(run, functions->u.object.keys[place - 1]) : 0;
        row[cell] = row[cell] < 0 ? -number : number;
    }
}

void trace_run_read_segments(TraceRun *run, Document *record)
{
    Document *functions = document_member(record, "functions", yajl_t_object);
    Document *rows = document_member(record, "stretches", yajl_t_array);
    for (size_t i = 0; functions && rows && i < rows->u.array.len; i++) {
        int64_t row[CELLS];
        if (!read_row(rows->u.array.values[i], row))
            continue;
        renumber(run, functions, row);
        add_row(run, row);
    }
    sort_and_merge(run->segments);
}
