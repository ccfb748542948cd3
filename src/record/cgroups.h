/* Finding cgroups in the cgroup2 file system. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Where cgroup2 is mounted, by /proc/self/mountinfo. */
char *cgroup_mount_point(GError **error);

/*
 * The folder of a cgroup that is given as a folder, or as a path from the hierarchy's root such as
 * "/system.slice/db.service".
 */
char *cgroup_find(const char *name, GError **error);

/* The folder of the cgroup that a process is in, or NULL. */
char *cgroup_of_process(pid_t pid);

/* `path` is from the hierarchy's root; `id` is what samples carry. */
typedef void (*CgroupVisitor)(void *data, const char *folder, const char *path, uint64_t id);

/* Visits the cgroup at `folder` and all beneath it. */
void cgroup_walk(const char *folder, CgroupVisitor visit, void *data);
