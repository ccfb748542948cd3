/* What the parts of the numaprof parser share. */
#pragma once

#include "formats/json/document.h"
#include "formats/numaprof/numaprof.h"

typedef struct {
    Document json;
    NumaProfile *numa;
    const char *unknown; /* NUMA_UNKNOWN, interned */
    IdTable symbol_index;
    bool has_old_mcdram;
    const char *strange_metric;
} Parser;

/* `text` is the node's key or its value. */
uint64_t parser_address(Parser *parser, const Node *node, const char *text);

NumaStats parser_stats(Parser *parser, const Node *node);

/* The symbols, the memory map and the tables of instructions and allocations. */
void parse_code(Parser *parser, const Node *root);
