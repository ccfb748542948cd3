/* A profile's threads. One that changes its name has several sets of labels, but is one thread. */
#pragma once

#include "profile/wall.h"

typedef struct {
    Labels labels; /* those under which it has the most */
    char *name;    /* "worker (4321)" */
    uint64_t total;
    uint64_t states[WALL_STATE_COUNT];
} ThreadTotals;

typedef struct {
    GArray *all;         /* of ThreadTotals, in the order of their ids */
    uint32_t *of_labels; /* an index into `all`; ID_NONE for labels without samples */
} Threads;

/* Those that have samples of `metric`. Borrows the profile's strings. */
Threads *threads_new(const Profile *profile, MetricId metric);
void threads_free(Threads *threads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Threads, threads_free)

static inline const ThreadTotals *threads_at(const Threads *threads, size_t index)
{
    return &g_array_index(threads->all, ThreadTotals, index);
}
