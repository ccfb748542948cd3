/*
 * What BOLT gets to lay out: a program that is never run, with the blocks, branches, calls and
 * sizes of the functions that move. Each block starts with an instruction that holds its number,
 * and the rest is filler. So BOLT meets no instruction, table or relocation that it could get
 * wrong, and it sees the targets of every jump table and computed goto.
 */
#pragma once

#include "rewrite/code/body.h"

/* mov $NUMBER, %eax */
enum { MARKER_OPCODE = 0xb8, MARKER_BYTES = 5 };

typedef struct {
    uint32_t function;
    uint32_t block;
} NumberedBlock;

typedef struct {
    GBytes *file;
    GBytes *profile; /* for `llvm-bolt -data` */
    GArray *blocks;  /* of NumberedBlock, by number */
    uint64_t end;    /* BOLT puts its new code above this address */
} Outline;

/* The counts are the blocks' branch counts, or else their samples. */
Outline outline_make(const Program *program, const GPtrArray *bodies, bool has_branches);
void outline_clear(Outline *outline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outline, outline_clear)
