/*
 * Every distinct call path of a trace, with its figures. Its size follows the program's paths and
 * not the trace's length, and is bounded: once it is full, calls on new paths are kept under one
 * frame for each thread, which leaves each function's own figures exact.
 */
#pragma once

#include "formats/uftrace/tasks.h"
#include "profile/time_log.h"

typedef uint32_t NodeId;

typedef struct {
    CodePlace place;
    const char *name;
    LocationId location;
    uint64_t waiting;
    GArray *layouts[2]; /* of its payloads at entry and at exit; NULL until one is seen */
} TracedFunction;

typedef struct {
    uint64_t calls;
    uint64_t total;
    uint64_t self;
    uint64_t self_min;
    uint64_t self_max;
    uint64_t address;
    uint32_t function; /* ID_NONE at a thread's root */
    NodeId parent;     /* ID_NONE at a thread's root */
    NodeId root;
    uint16_t depth;
    bool is_fork : 1;
    bool is_recursive : 1; /* a caller has the same address */
    bool is_folded : 1;    /* its callers were not kept */
} CallNode;

typedef struct {
    uint64_t entry; /* the fields of the record; zero in an empty slot */
    NodeId parent;
    NodeId child;
} RecentCall;

enum { RECENT_CALL_BITS = 14 };

typedef struct {
    Profile *profile;
    Tasks *tasks;
    GArray *nodes;     /* of CallNode */
    GArray *functions; /* of TracedFunction */
    IdTable children;  /* by key and parent */
    IdTable function_index;
    GHashTable *root_labels;
    TimeLog *times; /* by node; or NULL */
    uint64_t depth_sum;
    uint32_t unnamed_count;
    bool has_folded;
    /* In front of `children`, whose probing the processor cannot predict: usual_calls.c. */
    RecentCall recent[1 << RECENT_CALL_BITS];
} CallTree;

/* Addresses that no record can hold, for what is not a function. */
#define ADDRESS_SLEEP UINT64_MAX
#define ADDRESS_PREEMPTED (UINT64_MAX - 1)
#define ADDRESS_FOLDED (UINT64_MAX - 2)

enum { ADDRESS_BITS = 48 };

CallTree *call_tree_new(Profile *profile, Tasks *tasks);
void call_tree_free(CallTree *tree);

NodeId call_tree_add_root(CallTree *tree);
void call_tree_label_root(CallTree *tree, NodeId root, const Labels *labels);

/* The index of the function at an address; ID_NONE past the limit. */
uint32_t call_tree_function(CallTree *tree, const AddressView *view, uint64_t address);

/* The node of a call from `parent` to `address`; ID_NONE past the limit. May move the nodes. */
NodeId call_tree_child(CallTree *tree, NodeId parent, const AddressView *view, uint64_t address);

/* Writes the samples and the part "calls" to the profile. */
void call_tree_finish(CallTree *tree);

/* Each dlopen() may give an address a new meaning. */
static inline uint64_t call_tree_key(const AddressView *view, uint64_t address)
{
    return address | (uint64_t)view->loaded << ADDRESS_BITS;
}

static inline void call_node_count(CallNode *node, uint64_t total, uint64_t self)
{
    node->calls++;
    node->total += total;
    node->self += self;
    if (G_UNLIKELY(self < node->self_min))
        node->self_min = self;
    if (G_UNLIKELY(self > node->self_max))
        node->self_max = self;
}

static inline CallNode *call_tree_node(const CallTree *tree, NodeId id)
{
    return &g_array_index(tree->nodes, CallNode, id);
}

static inline TracedFunction *call_tree_function_at(const CallTree *tree, uint32_t index)
{
    return &g_array_index(tree->functions, TracedFunction, index);
}
