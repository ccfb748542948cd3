/* As much of an x86-64 instruction as it takes to put it somewhere else. */
#pragma once

#include "rewrite/elf/image.h"

typedef enum {
    FLOW_PLAIN,
    FLOW_NOP,
    FLOW_CALL,
    FLOW_INDIRECT_CALL,
    FLOW_TRAP, /* a signal handler may go on after it. This and those below end a block. */
    FLOW_CONDITIONAL,
    FLOW_JUMP,
    FLOW_INDIRECT_JUMP,
    FLOW_RETURN,
    FLOW_ODD_BRANCH, /* loop, jrcxz and xbegin, which have no form that reaches far */
} Flow;

/* What `target` is to an instruction that is not a direct branch. */
typedef enum {
    OPERAND_NONE,
    OPERAND_ADDRESS,  /* lea target(%rip) */
    OPERAND_MEMORY,   /* any other use of target(%rip) */
    OPERAND_ABSOLUTE, /* a 32-bit displacement */
} Operand;

typedef struct {
    uint32_t address;
    uint32_t target;
    uint32_t immediate; /* if it has one of at least 32 bits that could be an address; else 0 */
    uint8_t length;
    uint8_t field; /* the offset of the bytes that give `target` */
    uint8_t flow : 4;
    uint8_t operand : 4;
    uint8_t condition; /* of a conditional branch, as in its opcode */
} Instruction;

enum { JUMP_BYTES = 5 };

static inline uint64_t instruction_end(const Instruction *instruction)
{
    return instruction->address + instruction->length;
}

static inline bool instruction_is_direct_branch(const Instruction *instruction)
{
    Flow flow = instruction->flow;
    return flow == FLOW_CALL || flow == FLOW_CONDITIONAL || flow == FLOW_JUMP ||
           flow == FLOW_ODD_BRANCH;
}

static inline bool instruction_is_call(const Instruction *instruction)
{
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}

static inline bool instruction_ends_block(const Instruction *instruction)
{
    return instruction->flow >= FLOW_TRAP;
}

static inline bool instruction_may_run_on(const Instruction *instruction)
{
    return instruction->flow <= FLOW_CONDITIONAL;
}

bool instruction_decode(const ElfImage *image, uint64_t address, Instruction *instruction);

/*
 * Replaces the content of `instructions`. False unless the whole span decodes, and every direct
 * branch within it goes to the start of an instruction.
 */
bool instructions_decode(const ElfImage *image, Span code, GArray *instructions);

/* The one that starts at `address`, or NULL. */
const Instruction *instructions_find(const GArray *instructions, uint64_t address);

/* 4 if the code at `address` starts with endbr64, which indirect branches must land on; else 0. */
size_t landing_mark_size(const ElfImage *image, uint64_t address);

/* The GOT slot through which the PLT entry at `address` jumps, or 0 if there is none. */
uint64_t plt_entry_slot(const ElfImage *image, uint64_t address);
