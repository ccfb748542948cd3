/*
 * From instructions to operations. An instruction's memory operands become loads into temporary
 * registers and stores from them, so that most handlers know only registers. Likewise an AVX-512
 * write mask becomes an operation of its own.
 *
 * To model another instruction, add a Rule to its family's table, with a handler if none fits.
 * The tests find it there and compare it with the processor.
 */
#pragma once

#include "lookahead/transfer.h"

#include <Zydis/Zydis.h>

typedef struct Translation Translation;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that reads best */
typedef struct {
    ZydisMnemonic mnemonic;
    /* Emits the operations. False if this form is not modelled, whatever was emitted. */
    bool (*translate)(Translation *translation);
    Handler run;
    uint8_t variant;
    uint8_t lane;
} Rule;

#define RULE(name, ...)                    \
    {                                      \
        ZYDIS_MNEMONIC_##name, __VA_ARGS__ \
    }
#define SSE_AND_AVX(name, ...) RULE(name, __VA_ARGS__), RULE(V##name, __VA_ARGS__)
#define AND_OPPOSITE(stem, condition, ...) \
    RULE(stem##condition, __VA_ARGS__), RULE(stem##N##condition, __VA_ARGS__)
#define FOR_EACH_CONDITION(stem, ...)                                            \
    AND_OPPOSITE(stem, O, __VA_ARGS__), AND_OPPOSITE(stem, B, __VA_ARGS__),      \
        AND_OPPOSITE(stem, Z, __VA_ARGS__), AND_OPPOSITE(stem, BE, __VA_ARGS__), \
        AND_OPPOSITE(stem, S, __VA_ARGS__), AND_OPPOSITE(stem, P, __VA_ARGS__),  \
        AND_OPPOSITE(stem, L, __VA_ARGS__), AND_OPPOSITE(stem, LE, __VA_ARGS__)

/* AVX-512's names end in the size of the lanes. */
#define FOR_WIDE_LANES(stem, ...) RULE(stem##D, __VA_ARGS__, 4), RULE(stem##Q, __VA_ARGS__, 8)
#define FOR_ALL_LANES(stem, ...) \
    RULE(stem##B, __VA_ARGS__, 1), RULE(stem##W, __VA_ARGS__, 2), FOR_WIDE_LANES(stem, __VA_ARGS__)

/* The families. Each table ends with an empty rule. */
extern const Rule MOVE_RULES[], ARITHMETIC_RULES[], SHIFT_RULES[], BIT_RULES[], CONTROL_RULES[],
    STRING_RULES[], VECTOR_MOVE_RULES[], VECTOR_SHUFFLE_RULES[], VECTOR_INTEGER_RULES[],
    VECTOR_TEXT_RULES[], FLOAT_RULES[], MASK_RULES[], ENVIRONMENT_RULES[];

enum { MAX_BLOCK_OPS = 128, MAX_INSTRUCTION_OPS = 32 };

struct Translation {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const Rule *rule;
    Block *block; /* its `end` is already past this instruction */
    uint8_t next_temporary;
    uint8_t write_mask; /* a register, until emit_masking() has seen to it; else 0 */
    bool ends_block;
};

/* Makes all that the instruction may write unknown, or ends the burst if that is not enough. */
void translate_unmodelled(Translation *translation);

/* For rules. Operands are numbered as in Intel's syntax, without the write mask. */
void emit(Translation *translation, Op op);
/* The same for an operation that leaves the block. */
void emit_exit(Translation *translation, Op op);
void emit_end(Translation *translation, BurstEnd end);
/* An operation with the rule's handler, variant and lane, and the instruction's operand size. */
Op rule_op(const Translation *translation);
uint8_t new_temporary(Translation *translation);

static inline unsigned operand_count(const Translation *translation)
{
    return translation->instruction.operand_count_visible;
}

static inline unsigned operand_size(const Translation *translation, unsigned operand)
{
    return translation->operands[operand].size / 8;
}

static inline bool is_memory(const Translation *translation, unsigned operand)
{
    return translation->operands[operand].type == ZYDIS_OPERAND_TYPE_MEMORY;
}

static inline bool is_immediate(const Translation *translation, unsigned operand)
{
    return translation->operands[operand].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

static inline int64_t immediate_of(const Translation *translation, unsigned operand)
{
    return translation->operands[operand].imm.value.s;
}

bool is_general(const Translation *translation, unsigned operand);
bool is_vector(const Translation *translation, unsigned operand);
bool is_mask(const Translation *translation, unsigned operand);
bool same_register(const Translation *translation, unsigned first, unsigned second);

/* The condition of a conditional jump, move or set. */
static inline uint8_t condition_of(const Translation *translation)
{
    return translation->instruction.opcode & 0xf;
}

/* An operation with the address and size of a memory operand. */
Op access_op(Translation *translation, unsigned operand, Handler run, uint8_t target);

/* A general or mask register that holds the operand. */
uint8_t read_integer(Translation *translation, unsigned operand);
/* Makes the operand `op->right` and `op->immediate`, which saves an immediate its own operation. */
void read_right(Translation *translation, unsigned operand, Op *op);
/* Emits `op` with the operand as its target. */
void emit_to_integer(Translation *translation, unsigned operand, Op op);
/* Copies a general register to the operand. */
void write_integer(Translation *translation, unsigned operand, uint8_t source);
/* The rule's operation on the one or two operands after the first, and a final immediate. */
Op integer_sources_op(Translation *translation);

/* A vector register that holds the operand. From memory, the bytes past its size are zero. */
uint8_t read_vector(Translation *translation, unsigned operand);
/*
 * Emits `op` with the first operand as its target. That is a vector register, which gives `op` its
 * size, or a mask, which gets the top bit of each lane.
 */
void emit_to_vector(Translation *translation, Op op);
/* Emits `op` as a choice by the write mask: lanes of `right` where it is set, else of `left`. */
void emit_masking(Translation *translation, Op op);
/* The rule's operation on the last two vector operands, and the immediate if one follows. */
Op vector_binary_op(Translation *translation);

/* Translations that several families use. */
bool translate_without_operands(Translation *translation);
bool translate_comparison(Translation *translation);
bool translate_vector(Translation *translation);
bool translate_scalar_move(Translation *translation);
