/*
 * Checked access to the document. As with a Cursor, the first fault is kept and later reads give
 * nothing, so a caller reads a whole section and checks once.
 */
#pragma once

#include "formats/numaprof/node_tree.h"
#include "formats/numaprof/numaprof.h"

typedef struct {
    const NodeTree *tree;
    NumaProfile *numa;
    GError *error;
    const char *unknown; /* NUMA_UNKNOWN, interned */
    IdTable symbol_index;
    bool has_old_mcdram;
    const char *strange_metric;
} Parser;

/* Keeps "PATH: problem" as the error, unless there is one already. */
void parser_refuse(Parser *parser, const Node *node, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* `node`, if it is of this kind. NULL stays NULL. */
const Node *parser_expect(Parser *parser, const Node *node, NodeKind kind);
const Node *parser_require(Parser *parser, const Node *object, const char *key, NodeKind kind);
const Node *parser_optional(Parser *parser, const Node *object, const char *key, NodeKind kind);

/* 0 for NULL. */
uint64_t parser_count(Parser *parser, const Node *node);

/* From -1 to `limit` - 1; -1 for NULL. */
int64_t parser_index(Parser *parser, const Node *node, size_t limit);

/* `text` is the node's key or its value. */
uint64_t parser_address(Parser *parser, const Node *node, const char *text);

NumaStats parser_stats(Parser *parser, const Node *node);

/* The symbols, the memory map and the tables of instructions and allocations. */
void parse_code(Parser *parser, const Node *root);
