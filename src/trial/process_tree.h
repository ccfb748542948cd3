/* The descendants of one process, as /proc shows them at each call. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    pid_t parent;
    char state; /* of its first thread */
    long threads;
    double reaped_cpu_seconds; /* of its children that have ended */
} TreeProcess;

typedef struct ProcessTree ProcessTree;

ProcessTree *process_tree_new(pid_t root);
void process_tree_free(ProcessTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcessTree, process_tree_free)

/* Of TreeProcess, parents first and without the root. Valid until the next call on the tree. */
const GArray *process_tree_list(ProcessTree *tree);

/* Whether no thread is running or waiting for a CPU. False if no process is left. */
bool process_tree_is_asleep(ProcessTree *tree);

/* So far, with that of the processes that have ended. */
double process_tree_cpu_seconds(ProcessTree *tree);

/* Resident, with each shared page divided among its users. */
uint64_t process_tree_memory(ProcessTree *tree);

/* Children first. */
void process_tree_signal(ProcessTree *tree, int signal_number);
