/* This machine's NUMA nodes. A kernel without NUMA has one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    size_t node_count; /* one more than the highest; nodes that are absent have no CPUs */
    GArray **cpus;     /* by node, of int */
    GArray *node_of_cpu;
    uint8_t *ranks; /* of the distance from one node to another, from 0 */
    size_t rank_count;
    bool is_balancing; /* the kernel unmaps pages now and then, to see who uses them */
} Topology;

Topology *topology_read(void);
void topology_free(Topology *topology);

int topology_node_of(const Topology *topology, uint32_t cpu);

static inline unsigned topology_rank(const Topology *topology, size_t from, size_t to)
{
    return topology->ranks[from * topology->node_count + to];
}

/* Whether no node with CPUs is nearer to `memory` than `node` is. */
bool topology_is_nearest(const Topology *topology, size_t node, size_t memory);

/* Fills `nodes` with each page's node, or a negative errno. False with errno set. */
bool topology_locate_pages(pid_t pid, size_t count, const uint64_t *addresses, int *nodes);
