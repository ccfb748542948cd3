/*
 * Which memory a timer sample was waiting for. The interrupt nearly always comes just after the
 * slow instruction, so the one before the sampled address is tried first. x86-64 only.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The sample_regs_user that operand_address() expects: rax to rip, and r8 to r15. */
#define OPERAND_REGISTER_MASK UINT64_C(0xff01ff)

enum {
    OPERAND_REGISTERS = 17,
    OPERAND_IP = 8, /* its position among them, and its bit in the mask */
    /* How much code to give operand_find() on either side of the sampled address. */
    OPERAND_BYTES_BEFORE = 192,
    OPERAND_BYTES_AFTER = 1024,
};

typedef enum { OPERAND_UNKNOWN, OPERAND_ON_STACK, OPERAND_IN_MEMORY } OperandKind;

typedef struct {
    OperandKind kind;
    int32_t distance; /* from the sampled address to the instruction */
    int8_t base;      /* a position among the registers, or -1 */
    int8_t index;
    uint8_t scale;
    bool is_32_bit;
    int64_t displacement;
} Operand;

/* `bytes[sampled]` is the byte at the sampled address. */
Operand operand_find(const uint8_t *bytes, size_t size, size_t sampled);

/* Sets `address` for OPERAND_IN_MEMORY. */
OperandKind operand_address(const Operand *operand, const uint64_t registers[OPERAND_REGISTERS],
                            uint64_t *address);
