/*
 * Perf events on one target, with a ring for each CPU. What the events are, and what becomes of
 * their records, is up to the recorder that uses it: new, add events, begin, then wait and drain.
 */
#pragma once

#include "record/ring.h"
#include "record/target.h"

typedef enum {
    RECORDER_TIME_UP,
    RECORDER_TARGET_ENDED, /* the command, or all of the pids */
    RECORDER_CANCELLED,    /* by the monitor */
    RECORDER_WOKEN,        /* `wake_fd` is readable */
} RecorderStop;

typedef struct Session Session;

/*
 * Checks the target, and starts a command but holds it. Rings are of `ring_size` bytes, a power of
 * two, or smaller where the user may not lock as much. The calling thread must outlive the session.
 */
Session *session_new(const Target *target, size_t ring_size, GError **error);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/*
 * A second session on the same target, with rings and events of its own. It neither releases nor
 * frees the command, and cannot be waited on. `first` must outlive it.
 */
Session *session_new_beside(const Session *first, size_t ring_size, GError **error);

/* Opens an event that started as perf_event_software() for all of the target, on every CPU. */
bool session_add_event(Session *session, const struct perf_event_attr *attr, GError **error);

/* The same for an event that session_pause() stops and restarts, which any thread may call. */
bool session_add_pausable_event(Session *session, const struct perf_event_attr *attr,
                                GError **error);
void session_pause(const Session *session, bool paused);

/* Limits the events so far, which must be tracepoints, by an expression as tracefs takes it. */
bool session_filter(Session *session, const char *filter, GError **error);

/* Enables the events, or lets the command run. */
bool session_begin(Session *session, GError **error);

/* Disables the events. */
void session_stop(Session *session);

/* Of Ring, for a recorder that reads them itself instead of calling session_drain(). */
const GPtrArray *session_rings(const Session *session);

/* The command, or NULL. */
Child *session_child(const Session *session);

/* The folders of the target's cgroups, none of them beneath another; may be empty. */
const GPtrArray *session_cgroups(const Session *session);

/* The processes that the target has now, as an array of int; empty for a command. */
GArray *session_running_processes(const Session *session);

/*
 * Waits up to `seconds`. RECORDER_TIME_UP also comes early when a ring needs draining, if
 * `watch_rings` is set. `wake_fd` may be -1.
 */
RecorderStop session_wait(Session *session, double seconds, bool watch_rings, int wake_fd,
                          const Monitor *monitor);

/*
 * Hands over all records up to now, in time order. `layout` only finds their times, so the events
 * must agree in the fields up to PERF_SAMPLE_CPU.
 */
void session_drain(Session *session, const EventLayout *layout, RecordHandler handle, void *data);

/*
 * The records lost so far by the events whose read_format is PERF_FORMAT_LOST. Unlike LOST records,
 * this also tells of a loss that nothing came after.
 */
uint64_t session_count_lost(const Session *session);
