/*
 * A JSON text as one flat array of nodes in document order, with numbers kept as text. yajl's own
 * tree takes several allocations a value, and cannot say where in the document a value is.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef enum { NODE_LITERAL, NODE_NUMBER, NODE_STRING, NODE_ARRAY, NODE_OBJECT } NodeKind;

typedef struct {
    const char *key;  /* in an object */
    const char *text; /* of what is not a container */
    uint32_t span;    /* the number of nodes from this one to its next sibling */
    NodeKind kind;
} Node;

typedef struct {
    GArray *nodes;
    GStringChunk *strings;
} NodeTree;

NodeTree *node_tree_parse(const char *text, size_t size, GError **error);
/* The same for a file's content, as text_file_decode() takes it. */
NodeTree *node_tree_read(GBytes *content, GError **error);
void node_tree_free(NodeTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NodeTree, node_tree_free)

static inline const Node *node_tree_root(const NodeTree *tree)
{
    return (const Node *)tree->nodes->data;
}

/* Loops over the members of `parent`, which may be NULL. */
#define FOR_EACH_CHILD(child, parent)                          \
    for (const Node *(child) = (parent) ? (parent) + 1 : NULL; \
         (child) && (child) < (parent) + (parent)->span; (child) += (child)->span)

size_t node_length(const Node *node);

/* NULL if there is none, or if `node` is NULL. */
const Node *node_member(const Node *node, const char *key);

/* Such as "threads[2].stats". */
char *node_tree_path(const NodeTree *tree, const Node *node);

/* The node as compact JSON. */
char *node_text(const Node *node);
