/*
 * The slots of a function's jump tables and tables of labels. They are patched where they are, so
 * a slot that is missed leads to old code, which still works. Only sure ones are found.
 */
#pragma once

#include "rewrite/code/program.h"

typedef struct {
    uint32_t field; /* of the four bytes that give the target */
    uint32_t table;
    uint32_t target;  /* an instruction of the function */
    bool is_distance; /* from the table; else the slot is a pointer */
    bool is_label;    /* code can hold its value, and not only jump through it */
} TableSlot;

/* Of TableSlot, each once. */
GArray *tables_find(const Program *program, const Function *function, const GArray *instructions);
