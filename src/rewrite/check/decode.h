/* The check's own view of an instruction. */
#pragma once

#include "rewrite/elf/image.h"

#include <Zydis/Zydis.h>

typedef enum {
    KIND_INVALID,
    KIND_ORDINARY,
    KIND_NOP,
    KIND_JUMP,
    KIND_CONDITIONAL,
    KIND_CALL,
    KIND_INDIRECT_JUMP,
    KIND_INDIRECT_CALL,
    KIND_RETURN,
    KIND_OTHER, /* depends on its address in some other way */
} DecodedKind;

typedef struct {
    Span span;
    const uint8_t *bytes;
    DecodedKind kind;
    ZydisMnemonic mnemonic;
    uint8_t condition;
    uint64_t target;   /* if `distance` is not empty */
    Span distance;     /* the bytes of a branch's or an operand's distance from the next one */
    Span constants[2]; /* those of an absolute displacement and an immediate of 32 bits or more */
    bool is_branch;    /* the distance is a branch's */
} Decoded;

Decoded decode_at(const ElfImage *image, uint64_t address);

/* Of Decoded; NULL unless all of it decodes, and its branches within it meet instructions. */
GArray *decode_whole(const ElfImage *image, Span code);

/* The one that holds the byte, which is in the function. */
const Decoded *decoded_over(const GArray *function, uint64_t address);

/* With its operands, for the few instructions that dispatch. */
void decode_operands(const Decoded *decoded, ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]);
