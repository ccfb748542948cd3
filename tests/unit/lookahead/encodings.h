/* Random machine code for every form of every instruction. */
#pragma once

#include <Zydis/Zydis.h>
#include <glib.h>
#include <stdint.h>

typedef struct {
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
} InstructionBytes;

/* Of InstructionBytes: up to `each` for every mnemonic, opcode, size and kind of operand. */
GArray *random_instructions(const ZydisDecoder *decoder, GRand *random, unsigned each);
