/* One recorded thread: its counts, and its binding and memory policy as they were polled. */
#pragma once

#include "formats/numaprof/numaprof.h"
#include "record/numa/topology.h"

typedef struct {
    uint64_t time;
    int node; /* -1 if its CPUs are on several */
} BindingChange;

typedef struct {
    uint64_t time;
    const char *mode; /* "MPOL_BIND", ... */
    const char *type; /* numaprof's: "NO_BIND", "INTERLEAVE", "BIND_ONE" or "BIND_MULTIPLE" */
    GArray *nodes;    /* of int */
} PolicyChange;

typedef struct {
    uint32_t pid;
    uint32_t tid;
    const char *name; /* or NULL */
    uint64_t first_time;
    uint64_t last_time;
    uint64_t binding_polled_at;
    uint64_t policy_polled_at;
    GArray *cpus;     /* of int */
    GArray *bindings; /* of BindingChange */
    GArray *policies; /* of PolicyChange */
    NumaStats stats;
    uint64_t *matrix; /* the CPU's node, times the node count, plus the page's; or NULL */
} RecordedThread;

RecordedThread *recorded_thread_new(uint32_t pid, uint32_t tid, uint64_t time);
void recorded_thread_free(RecordedThread *thread);

/* Asks the kernel, unless it was asked lately. A thread that has ended keeps what is known. */
void recorded_thread_poll(RecordedThread *thread, const Topology *topology, uint64_t time);

/* Its node, or -1; and its policy, or NULL. */
int recorded_thread_node(const RecordedThread *thread);
const PolicyChange *recorded_thread_policy(const RecordedThread *thread);

/* From a line of /proc/PID/numa_maps, after the address: "bind=static:0-1 file=...". */
PolicyChange policy_parse(const char *text);
