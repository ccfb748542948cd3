/*
 * The slots of a function's jump tables and tables of labels. They are patched where they are, so
 * a slot that is missed leads to old code, which still works. Only sure ones are found.
 */
#pragma once

#include "rewrite/code/program.h"

typedef struct {
    uint32_t field;  /* of the four bytes that hold `target - base` */
    uint32_t base;   /* the table's address, or 0 if the slot is a pointer */
    uint32_t target; /* an instruction of the function */
} TableSlot;

/* Of TableSlot, each once. */
GArray *tables_find(const Program *program, const Function *function, const GArray *instructions);
