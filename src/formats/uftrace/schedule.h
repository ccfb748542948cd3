/* The files perf-cpuN.dat: the kernel's records of each thread, merged by time as they are read. */
#pragma once

#include "formats/uftrace/files.h"

typedef enum {
    SCHEDULE_END,
    SCHEDULE_SLEEP,
    SCHEDULE_PREEMPT,
    SCHEDULE_RESUME,
    SCHEDULE_EXIT,
    SCHEDULE_NAME,
} ScheduleKind;

enum { THREAD_NAME_BYTES = 16 };

typedef struct {
    ScheduleKind kind;
    uint32_t tid;
    uint64_t time;
    char name[THREAD_NAME_BYTES];
    bool is_exec; /* the name is that of a new program */
} ScheduleEvent;

typedef struct {
    GPtrArray *cpus;
    GSequence *waiting; /* the CPUs that have an event, earliest first */
    uint64_t lost;
    bool is_cut;
} Schedule;

Schedule *schedule_new(void);
void schedule_free(Schedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Schedule, schedule_free)

bool schedule_add_file(Schedule *schedule, const char *directory, const char *name, GError **error);
bool schedule_next(Schedule *schedule, ScheduleEvent *event, GError **error);
