#include "formats/uftrace/segment_log.h"

enum { MOST_DISTINCT = 1 << 14 };

struct SegmentLog {
    GHashTable *segments; /* a set; NULL once it has overflowed */
};

static guint hash_segment(const void *key)
{
    const Segment *segment = key;
    guint hash = g_direct_hash(segment->function);
    for (size_t i = 0; i < SEGMENT_EVENTS; i++)
        hash = hash * 131 + g_direct_hash(segment->events[i].function) * 2 +
               segment->events[i].is_return;
    return hash;
}

static gboolean are_equal(const void *left, const void *right)
{
    const Segment *first = left;
    const Segment *second = right;
    for (size_t i = 0; i < SEGMENT_EVENTS; i++) {
        if (first->events[i].function != second->events[i].function ||
            first->events[i].is_return != second->events[i].is_return)
            return FALSE;
    }
    return first->function == second->function;
}

SegmentLog *segment_log_new(void)
{
    SegmentLog *log = g_new(SegmentLog, 1);
    log->segments = g_hash_table_new_full(hash_segment, are_equal, g_free, NULL);
    return log;
}

void segment_log_free(SegmentLog *log)
{
    g_clear_pointer(&log->segments, g_hash_table_unref);
    g_free(log);
}

bool segment_log_is_open(const SegmentLog *log)
{
    return log && log->segments;
}

static void count_segment(SegmentLog *log, const SegmentTrail *trail, const char *innermost,
                          uint64_t self)
{
    Segment key = {.function = innermost};
    memcpy(key.events, trail->events, sizeof key.events);
    Segment *segment = g_hash_table_lookup(log->segments, &key);
    if (!segment) {
        segment = g_memdup2(&key, sizeof key);
        g_hash_table_add(log->segments, segment);
    }
    segment->count++;
    segment->self += self;
    if (g_hash_table_size(log->segments) > MOST_DISTINCT)
        g_clear_pointer(&log->segments, g_hash_table_unref);
}

void segment_log_add(SegmentLog *log, SegmentTrail *trail, const char *innermost, CallEvent event,
                     uint64_t time)
{
    memmove(trail->events, trail->events + 1, SEGMENT_END * sizeof(CallEvent));
    trail->events[SEGMENT_END] = event;
    uint64_t start = trail->time + trail->paused;
    if (innermost && trail->events[SEGMENT_START].function)
        count_segment(log, trail, innermost, time > start ? time - start : 0);
    trail->time = time;
    trail->paused = 0;
}

void segment_log_list(const SegmentLog *log, GArray *segments)
{
    if (!segment_log_is_open(log))
        return;
    GHashTableIter each;
    g_hash_table_iter_init(&each, log->segments);
    for (void *segment; g_hash_table_iter_next(&each, &segment, NULL);)
        g_array_append_vals(segments, segment, 1);
}
