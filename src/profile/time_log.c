#include "profile/time_log.h"

#include "profile/sample_index.h"
#include "profile/time_slices.h"

enum {
    SHORTEST_SLICE_NS = 15625, /* doubling leads to whole milliseconds */
    USUAL_MOST_MOMENTS = 1 << 18,
};

struct TimeLog {
    uint64_t start;
    TimeSlices slices; /* in no order */
    IdTable index;     /* by key and slice */
    size_t key_count;
};

TimeLog *time_log_new(uint64_t start)
{
    TimeLog *log = g_new0(TimeLog, 1);
    log->start = start;
    log->slices = (TimeSlices){SHORTEST_SLICE_NS, g_array_new(FALSE, FALSE, sizeof(Moment))};
    return log;
}

void time_log_free(TimeLog *log)
{
    g_array_unref(log->slices.moments);
    id_table_clear(&log->index);
    g_free(log);
}

static void add_moment(TimeLog *log, Moment moment)
{
    GArray *moments = log->slices.moments;
    uint32_t index = id_table_intern(&log->index, moment.sample, moment.slice, moments->len);
    if (index == moments->len) {
        g_array_append_val(moments, moment);
        return;
    }
    Moment *known = &g_array_index(moments, Moment, index);
    known->value = saturating_add(known->value, moment.value);
}

static void double_slices(TimeLog *log)
{
    g_autoptr(GArray) finer = log->slices.moments;
    log->slices = (TimeSlices){2 * log->slices.slice_ns, g_array_new(FALSE, FALSE, sizeof(Moment))};
    id_table_clear(&log->index);
    for (size_t i = 0; i < finer->len; i++) {
        Moment moment = g_array_index(finer, Moment, i);
        moment.slice /= 2;
        add_moment(log, moment);
    }
}

/* A time beyond any recording, as in a damaged file, would make the slices too long to store. */
static uint64_t since_start(const TimeLog *log, uint64_t time)
{
    return MIN(time - MIN(time, log->start), INT64_MAX / 4);
}

void time_log_add(TimeLog *log, uint32_t key, uint64_t from, uint64_t to, uint64_t value)
{
    from = since_start(log, from);
    to = MAX(since_start(log, to), from);
    log->key_count = MAX(log->key_count, (size_t)key + 1);
    /* Longer slices cannot bring the moments below one for each key. */
    while (to >= log->slices.slice_ns * MAX_TIME_SLICES ||
           log->slices.moments->len > MAX(USUAL_MOST_MOMENTS, 2 * log->key_count))
        double_slices(log);
    uint64_t slice_ns = log->slices.slice_ns;
    uint32_t slice = from / slice_ns;
    for (uint64_t end = (slice + 1) * slice_ns; end < to; end += slice_ns) {
        uint64_t share = (unsigned __int128)value * (end - from) / MAX(to - from, 1);
        add_moment(log, (Moment){slice++, key, share});
        value -= share;
        from = end;
    }
    add_moment(log, (Moment){slice, key, value});
}

void time_log_add_sample(TimeLog *log, Profile *profile, const Sample *sample, uint64_t from,
                         uint64_t to)
{
    profile_add_sample(profile, sample);
    if (log)
        time_log_add(log, profile_find_sample(profile, sample), from, to, sample->value);
}

void time_log_attach(TimeLog *log, const uint32_t *sample_of_key, Profile *profile)
{
    if (log)
        time_slices_attach(&log->slices, sample_of_key, profile);
}
