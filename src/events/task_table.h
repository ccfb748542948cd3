/*
 * The threads and address spaces of a recording, and how they change.
 *
 * Changes must be applied in time order. A live recorder interleaves them with the samples and
 * keeps only the present. A file's reader applies them all first and keeps the history; it can
 * then take the samples in any order, and so never has to sort or hold them.
 */
#pragma once

#include "events/map_tree.h"

typedef enum {
    TASKS_PRESENT_ONLY,
    TASKS_WITH_HISTORY,
} TasksMemory;

typedef struct TaskTable TaskTable;

TaskTable *task_table_new(TasksMemory memory);
void task_table_free(TaskTable *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskTable, task_table_free)

void task_table_apply(TaskTable *tasks, const Change *change);

/* Grows with every change. Views, mappings and names are valid for as long as it does not. */
const uint64_t *task_table_revision(const TaskTable *tasks);

/* One thread as it was from the time `first` to the time `last`. */
typedef struct {
    uint64_t first;
    uint64_t last;
    const char *name; /* or NULL */
    const MapTree *maps;
    uint64_t maps_serial; /* equal for equal maps; 0 for none */
} ThreadView;

ThreadView task_table_view(const TaskTable *tasks, uint32_t pid, uint32_t tid, uint64_t time);

/* The kernel module at `address`, or else the kernel itself. Never NULL. */
const Mapping *task_table_kernel_mapping(const TaskTable *tasks, uint64_t address);

/* For an address that comes without its privilege level, as in a branch stack. */
bool task_table_is_kernel_address(const TaskTable *tasks, uint64_t address);

/* The path of a cgroup, or NULL. */
const char *task_table_cgroup(const TaskTable *tasks, uint64_t id);
void task_table_forget_cgroups(TaskTable *tasks);

/* Forgets the threads and processes for which `is_gone` holds, and the images only they used. */
void task_table_forget(TaskTable *tasks, bool (*is_gone)(uint32_t id, void *data), void *data);
