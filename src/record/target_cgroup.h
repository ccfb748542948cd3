/*
 * A cgroup that holds a command or some processes, so that they can be sampled through it.
 *
 * The kernel starts each new thread's sampling period afresh, so a thread that lives for less is
 * never sampled, and it takes a task's events away at a set-uid exec. A cgroup's events belong to
 * the CPU and have neither fault, but they take the right to record the whole machine.
 */
#pragma once

#include "events/records.h"

#include <glib.h>
#include <sys/types.h>

typedef struct TargetCgroup TargetCgroup;

/* For a command that is held before its exec. NULL where no cgroup will do. */
TargetCgroup *target_cgroup_of_command(pid_t pid);

/* `pids` is of int. Running processes are never moved. NULL where no cgroup will do. */
TargetCgroup *target_cgroup_of_processes(const GArray *pids);

/* Moves what still runs in a cgroup that was made here back, and removes it. */
void target_cgroup_free(TargetCgroup *cgroup);

int target_cgroup_fd(const TargetCgroup *cgroup);

/* Whether it was made for the command, and so holds nothing else. */
bool target_cgroup_is_private(const TargetCgroup *cgroup);

/* Whether a record is about the target. Must see every record, in time order. */
bool target_cgroup_admits(TargetCgroup *cgroup, const PerfRecord *record,
                          const EventLayout *layout);
