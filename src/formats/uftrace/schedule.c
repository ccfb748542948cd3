#include "formats/uftrace/schedule.h"

#include "profile/profile.h"

#include <inttypes.h>
#include <linux/perf_event.h>

enum {
    HEADER_BYTES = sizeof(struct perf_event_header),
    TRAILER_BYTES = 16, /* pid, tid, time */
    LARGEST_USEFUL_RECORD = 128,
};

typedef struct {
    Stream stream;
    ScheduleEvent next;
} Cpu;

static void free_cpu(void *cpu)
{
    stream_clear(&((Cpu *)cpu)->stream);
    g_free(cpu);
}

Schedule *schedule_new(void)
{
    Schedule *schedule = g_new0(Schedule, 1);
    schedule->cpus = g_ptr_array_new_with_free_func(free_cpu);
    schedule->waiting = g_sequence_new(NULL);
    return schedule;
}

void schedule_free(Schedule *schedule)
{
    g_ptr_array_unref(schedule->cpus);
    g_sequence_free(schedule->waiting);
    g_free(schedule);
}

static ScheduleKind switch_kind(uint16_t misc)
{
    if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
        return SCHEDULE_RESUME;
    return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SCHEDULE_PREEMPT : SCHEDULE_SLEEP;
}

/* The kind stays SCHEDULE_END for a record of no use here. */
static ScheduleEvent decode(Schedule *schedule, const struct perf_event_header *header, Cursor body)
{
    ScheduleEvent event = {0};
    if (body.size < TRAILER_BYTES)
        return event;
    Cursor fields = cursor_slice(&body, body.size - TRAILER_BYTES);
    cursor_u32(&body);
    event.tid = cursor_u32(&body);
    event.time = cursor_u64(&body);
    if (header->type == PERF_RECORD_SWITCH) {
        event.kind = switch_kind(header->misc);
    } else if (header->type == PERF_RECORD_EXIT) {
        event.kind = SCHEDULE_EXIT;
        cursor_skip(&fields, 2 * sizeof(uint32_t));
        event.tid = cursor_u32(&fields);
        cursor_u32(&fields);
        event.time = cursor_u64(&fields);
    } else if (header->type == PERF_RECORD_COMM) {
        event.kind = SCHEDULE_NAME;
        event.is_exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
        cursor_u32(&fields);
        event.tid = cursor_u32(&fields);
        cursor_copy(&fields, event.name, MIN(cursor_left(&fields), sizeof event.name - 1));
    } else if (header->type == PERF_RECORD_LOST) {
        cursor_u64(&fields);
        schedule->lost = saturating_add(schedule->lost, cursor_u64(&fields));
    }
    return event;
}

static int compare_cpus(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    uint64_t left_time = ((const Cpu *)left)->next.time;
    uint64_t right_time = ((const Cpu *)right)->next.time;
    return (left_time > right_time) - (left_time < right_time);
}

/* Reads the CPU's next event, if it has one, and queues the CPU. */
static bool read_ahead(Schedule *schedule, Cpu *cpu, GError **error)
{
    Stream *stream = &cpu->stream;
    cpu->next.kind = SCHEDULE_END;
    while (cpu->next.kind == SCHEDULE_END && stream_position(stream) < stream->size) {
        if (!stream_want(stream, LARGEST_USEFUL_RECORD, error))
            return false;
        Cursor record = stream->window;
        struct perf_event_header header;
        cursor_copy(&record, &header, sizeof header);
        if (!record.failed && header.size < HEADER_BYTES)
            return fail(error, ERROR_CORRUPT, "%s has a record without a size at byte %" PRIu64,
                        stream->name, stream_position(stream));
        if (record.failed || !stream_skip(stream, header.size)) {
            schedule->is_cut = true;
            return true;
        }
        if (header.size <= LARGEST_USEFUL_RECORD)
            cpu->next =
                decode(schedule, &header, cursor_slice(&record, header.size - HEADER_BYTES));
    }
    if (cpu->next.kind != SCHEDULE_END)
        g_sequence_insert_sorted(schedule->waiting, cpu, compare_cpus, NULL);
    return true;
}

bool schedule_add_file(Schedule *schedule, const char *directory, const char *name, GError **error)
{
    Cpu *cpu = g_new0(Cpu, 1);
    g_ptr_array_add(schedule->cpus, cpu);
    return stream_open(&cpu->stream, directory, name, error) && read_ahead(schedule, cpu, error);
}

bool schedule_next(Schedule *schedule, ScheduleEvent *event, GError **error)
{
    GSequenceIter *first = g_sequence_get_begin_iter(schedule->waiting);
    if (g_sequence_iter_is_end(first)) {
        *event = (ScheduleEvent){.kind = SCHEDULE_END, .time = UINT64_MAX};
        return true;
    }
    Cpu *cpu = g_sequence_get(first);
    g_sequence_remove(first);
    *event = cpu->next;
    return read_ahead(schedule, cpu, error);
}
