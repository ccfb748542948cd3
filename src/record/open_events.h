/* The descriptors of an event set: each event is opened for every thread or cgroup, and CPU. */
#pragma once

#include "record/ring.h"
#include "record/target.h"

typedef enum {
    ROLE_PLAIN,
    ROLE_BY_CGROUP, /* runs while the target is sampled through its cgroup */
    ROLE_BY_TASK,   /* takes over from that */
    ROLE_TASK_CLOCK,
    ROLE_CGROUP_CLOCK,
} EventRole;

typedef struct {
    int fd;
    EventRole role;
    bool is_pausable;
} OpenEvent;

typedef struct {
    struct perf_event_attr attr;
    EventRole role;
    bool is_pausable;
} WantedEvent;

typedef struct {
    GPtrArray *rings; /* of Ring, one for each CPU; the events write to them */
    GArray *all;      /* of OpenEvent */
} OpenEvents;

void open_events_init(OpenEvents *events);
void open_events_clear(OpenEvents *events);

bool open_events_add(OpenEvents *events, const OpenTarget *target, WantedEvent wanted,
                     GError **error);
bool open_events_add_to_cgroup(OpenEvents *events, int cgroup_fd, WantedEvent wanted,
                               GError **error);
