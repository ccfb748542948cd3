/* Decodes a block of instructions, and gives each to its rule. */
#pragma once

#include "lookahead/translation.h"

typedef struct {
    ZydisDecoder decoder;
    const Rule *rules[ZYDIS_MNEMONIC_MAX_VALUE + 1];
    Block *block;
} Translator;

void translator_init(Translator *translator);
void translator_clear(Translator *translator);

/*
 * The block at `offset` in a page, good until the next call. `code` holds the bytes from there on.
 * The block ends with the page, though its last instruction may take more of them.
 */
Block *translate_block(Translator *translator, const uint8_t *code, size_t size, uint32_t offset);
