/* The interpreted thread's state, in which every byte is either right or marked as unknown. */
#pragma once

#include "lookahead/block.h"
#include "lookahead/flags.h"
#include "lookahead/memory.h"

#include <Zydis/Mnemonic.h>
#include <string.h>

enum { MASK_REGISTERS = 8 };

/* After the general registers come AVX-512's masks, then those that only operations use. */
enum {
    FIRST_MASK = GENERAL_REGISTERS,
    REGISTER_ZERO = FIRST_MASK + MASK_REGISTERS,
    REGISTER_UNKNOWN,
    REGISTER_PAGE, /* the address of the running block's page */
    REGISTER_FS_BASE,
    FIRST_TEMPORARY,
    REGISTER_COUNT = FIRST_TEMPORARY + 12,
};

enum {
    AVX_REGISTERS = 16,
    VECTOR_REGISTERS = 32,
    VECTOR_ZERO = VECTOR_REGISTERS,
    VECTOR_TEMPORARY, /* an operand from memory */
    VECTOR_RESULT,    /* a result on its way through a mask */
    VECTOR_COUNT,
};

enum { XMM_BYTES = 16, YMM_BYTES = 32, ZMM_BYTES = 64, ALL_KNOWN = 0xff };

typedef struct {
    uint64_t bits;
    uint8_t known; /* a bit a byte */
} Value;

typedef struct {
    uint8_t bytes[ZMM_BYTES];
    uint64_t known;
} Vector;

typedef struct {
    uint64_t general[REGISTER_COUNT];
    uint8_t known[REGISTER_COUNT];
    Flags flags;
    bool strings_go_down;
    bool has_shadow_stack;
    bool rounds_to_nearest;
    uint16_t x87_control; /* 0 if not known */
    uint64_t time_stamp;  /* as last read, or 0 */
    Vector vectors[VECTOR_COUNT];
} Registers;

struct Machine {
    Registers registers;
    uint64_t branch_target;
    BurstEnd end;
    bool met_unmodelled;
    Memory memory;
    uint32_t unmodelled[ZYDIS_MNEMONIC_MAX_VALUE + 1];
};

static inline Exit end_burst(Machine *machine, BurstEnd end)
{
    machine->end = end;
    return EXIT_END;
}

static inline Exit memory_failed(Machine *machine)
{
    return end_burst(machine, machine->memory.failure);
}

static inline Flags *flags_of(Machine *machine)
{
    return &machine->registers.flags;
}

static inline uint64_t size_mask(unsigned size)
{
    return UINT64_MAX >> (64 - 8 * size);
}

static inline int64_t sign_extend(uint64_t bits, unsigned size)
{
    unsigned shift = 64 - 8 * size;
    return (int64_t)(bits << shift) >> shift;
}

static inline Value value_if(bool known, uint64_t bits)
{
    return (Value){bits, known ? ALL_KNOWN : 0};
}

static inline bool is_known(Value value, unsigned size)
{
    return (~value.known & byte_mask(size)) == 0;
}

static inline bool both_known(Value left, Value right, unsigned size)
{
    return (~(left.known & right.known) & byte_mask(size)) == 0;
}

/* All eight bytes: an operation ignores those past its size. */
static inline Value get(const Machine *machine, unsigned index)
{
    return (Value){machine->registers.general[index], machine->registers.known[index]};
}

static inline Value get_right(const Machine *machine, const Op *op)
{
    Value value = get(machine, op->right);
    value.bits += (uint64_t)op->immediate;
    return value;
}

static inline void put_whole(Machine *machine, unsigned index, Value value)
{
    machine->registers.general[index] = value.bits;
    machine->registers.known[index] = value.known;
}

/* As the processor writes: four bytes clear the upper half, and fewer keep the rest. */
static inline void put(Machine *machine, unsigned index, unsigned size, Value value)
{
    static const struct {
        uint64_t written, kept;
        uint8_t written_bytes, kept_bytes, cleared_bytes;
    } EFFECTS[] = {
        [1] = {UINT8_MAX, ~(uint64_t)UINT8_MAX, 0x01, 0xfe, 0},
        [2] = {UINT16_MAX, ~(uint64_t)UINT16_MAX, 0x03, 0xfc, 0},
        [4] = {UINT32_MAX, 0, 0x0f, 0, 0xf0},
        [8] = {UINT64_MAX, 0, 0xff, 0, 0},
    };
    Value old = get(machine, index);
    value.bits = (value.bits & EFFECTS[size].written) | (old.bits & EFFECTS[size].kept);
    value.known = (value.known & EFFECTS[size].written_bytes) |
                  (old.known & EFFECTS[size].kept_bytes) | EFFECTS[size].cleared_bytes;
    put_whole(machine, index, value);
}

/* Writes the operation's result and goes on. */
static inline Exit finish(Machine *machine, const Op *op, Value result)
{
    put(machine, op->target, op->size, result);
    return next(machine, op);
}

static inline Value address_of(const Machine *machine, const Op *op)
{
    Value base = get(machine, op->left);
    Value index = get(machine, op->right);
    return (Value){base.bits + (index.bits << op->scale) + (uint64_t)op->immediate,
                   base.known & index.known};
}

static inline const Vector *get_vector(const Machine *machine, unsigned index)
{
    return &machine->registers.vectors[index];
}

/* For 1 to 64 bytes. */
static inline uint64_t vector_mask(unsigned bytes)
{
    return UINT64_MAX >> (ZMM_BYTES - bytes);
}

/* Writes the first `op->size` bytes of the result, and at least 16. */
static inline void put_vector(Machine *machine, const Op *op, const Vector *result)
{
    Vector *target = &machine->registers.vectors[op->target];
    unsigned size = MAX(op->size, XMM_BYTES);
    for (unsigned at = 0; at < ZMM_BYTES; at += XMM_BYTES) {
        if (at < size)
            memmove(target->bytes + at, result->bytes + at, XMM_BYTES);
        else if (op->clears_upper)
            memset(target->bytes + at, 0, XMM_BYTES);
    }
    uint64_t written = vector_mask(size);
    uint64_t upper = op->clears_upper ? UINT64_MAX : target->known;
    target->known = (result->known & written) | (upper & ~written);
}

static inline Value get_lane(const Vector *vector, unsigned at, unsigned size)
{
    Value value = {0, (uint8_t)((vector->known >> at) | ~byte_mask(size))};
    memcpy(&value.bits, vector->bytes + at, size);
    return value;
}

static inline void put_lane(Vector *vector, unsigned at, unsigned size, Value value)
{
    uint64_t mask = byte_mask(size);
    memcpy(vector->bytes + at, &value.bits, size);
    vector->known = (vector->known & ~(mask << at)) | (value.known & mask) << at;
}
