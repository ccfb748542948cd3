/* A function that can move: its instructions, its blocks, and how often they ran. */
#pragma once

#include "rewrite/code/instruction.h"
#include "rewrite/code/program.h"
#include "rewrite/elf/exception_table.h"

#define NO_BLOCK UINT32_MAX

/* Its first and last instructions are not nops. */
typedef struct {
    uint32_t first;
    uint32_t last;
    uint32_t taken; /* where its last instruction branches to, if that is in the function */
    uint32_t next;  /* where it runs on to, if that is in the function */
    uint64_t taken_count;
    uint64_t next_count;
    uint64_t sample_count;
    bool has_run;
} Block;

/* A call, a jump out of the function or a jump through a table, that the profile has. */
typedef struct {
    uint32_t instruction;
    uint32_t target;
    uint64_t count;
} Transfer;

typedef struct {
    const Function *function;
    Fde fde;
    UnwindRules rules;
    ExceptionTable exceptions;
    GArray *instructions; /* of Instruction */
    GArray *blocks;       /* of Block, by address */
    GArray *slots;        /* of TableSlot */
    GArray *transfers;    /* of Transfer, by instruction */
    uint64_t entry_count; /* from code that does not move */
    bool has_labels;      /* among its slots */
} Body;

/* NULL if the function must stay, and then it has an obstacle. */
Body *body_read(const Program *program, Function *function);
void body_free(Body *body);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Body, body_free)

static inline const Instruction *body_instruction(const Body *body, size_t index)
{
    return &g_array_index(body->instructions, Instruction, index);
}

static inline Block *body_block(const Body *body, size_t index)
{
    return &g_array_index(body->blocks, Block, index);
}

static inline const Instruction *block_first(const Body *body, const Block *block)
{
    return body_instruction(body, block->first);
}

static inline const Instruction *block_last(const Body *body, const Block *block)
{
    return body_instruction(body, block->last);
}

/* The block that runs the code at `address`, past any nops; NO_BLOCK if none does. */
uint32_t body_block_at(const Body *body, uint64_t address);

/* The same, but only if control that arrives at `address` runs the whole block. */
uint32_t body_block_starting(const Body *body, uint64_t address);

/* For each function: its body if it is wanted and can move, or NULL. NULL wants them all. */
GPtrArray *bodies_read(const Program *program, const bool *is_wanted);
Body *bodies_find(const GPtrArray *bodies, const Program *program, uint64_t address);
size_t bodies_count(const GPtrArray *bodies);

/* The function stays after all. */
void bodies_drop(GPtrArray *bodies, const Program *program, size_t index, Obstacle obstacle);
