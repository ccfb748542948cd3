/*
 * Translated blocks of code, found by the content of their page and not by its address. So
 * processes share them wherever their code is loaded, and changed code never finds a stale block.
 * Threads may look up and add at once, without locks.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct CodeCache CodeCache;
typedef struct Block Block;

/* Holds at most `bytes` of blocks, and a sixth as much again of indexes. */
CodeCache *code_cache_new(size_t bytes);
void code_cache_free(CodeCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeCache, code_cache_free)

/* Makes room after END_CACHE_FULL. No burst may be running. */
void code_cache_empty(CodeCache *cache);

/* The rest is for the interpreter. A digest stands for a page's content, and is never 0. */
uint64_t page_digest(const uint8_t *page);

Block *code_cache_find(const CodeCache *cache, uint64_t digest, uint32_t offset);
/* Copies the block in. NULL if there is no room. */
Block *code_cache_add(CodeCache *cache, const Block *block);

/* The digest of the page at `address` under this version of the code, or 0 if it is forgotten. */
uint64_t code_cache_recall_page(const CodeCache *cache, uint64_t version, uint64_t address);
void code_cache_remember_page(CodeCache *cache, uint64_t version, uint64_t address,
                              uint64_t digest);
