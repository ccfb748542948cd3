/* What is left of a function when it is linked at another address: its blocks, and their hashes. */
#pragma once

#include "rewrite/code/body.h"

#define NO_FUNCTION UINT32_MAX

typedef struct {
    uint32_t first; /* instructions; neither is a nop */
    uint32_t last;
    uint32_t taken;   /* where a conditional branch leads, or NO_BLOCK */
    uint32_t next;    /* where it runs on or jumps to, or NO_BLOCK */
    uint64_t exact;   /* of its opcodes, constants, offsets and strings, but not its registers */
    uint64_t loose;   /* of its opcodes but moves, which come and go with the choice of registers */
    uint64_t summary; /* a bit for each instruction, to tell how alike two blocks are */
} ShapeBlock;

/* No successor is a block that only jumps: the compiler's layout adds and removes those. */
typedef struct {
    Span code;
    GArray *instructions; /* of Instruction */
    GArray *blocks;       /* of ShapeBlock, by address; at least one */
    GArray *features;     /* of uint32_t, a hash for each instruction, sorted */
} Shape;

/* NULL if the function does not decode. */
Shape *shape_read(const Program *program, size_t function);
void shape_free(Shape *shape);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shape, shape_free)

static inline const ShapeBlock *shape_block(const Shape *shape, size_t index)
{
    return &g_array_index(shape->blocks, ShapeBlock, index);
}

static inline const Instruction *shape_instruction(const Shape *shape, size_t index)
{
    return &g_array_index(shape->instructions, Instruction, index);
}

static inline const Instruction *shape_first(const Shape *shape, size_t block)
{
    return shape_instruction(shape, shape_block(shape, block)->first);
}

static inline const Instruction *shape_last(const Shape *shape, size_t block)
{
    return shape_instruction(shape, shape_block(shape, block)->last);
}

/* The block that runs the code at `address`, past any nops; or NO_BLOCK. */
uint32_t shape_block_at(const Shape *shape, uint64_t address);

/* The same, past a block that only jumps. */
uint32_t shape_destination(const Shape *shape, uint64_t address);

/* From 0 for no instruction in common to 1 for the same ones, in any order. */
double shapes_similarity(const Shape *left, const Shape *right);

/* The function that starts at `address`, unless that is the PLT; or NO_FUNCTION. */
uint32_t function_starting(const Program *program, uint64_t address);

/* The other function that an instruction calls or jumps to directly; or NO_FUNCTION. */
uint32_t shape_callee(const Program *program, const Shape *shape, const Instruction *instruction);
