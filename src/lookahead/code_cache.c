#include "lookahead/code_cache.h"

#include "base/id_table.h"
#include "lookahead/block.h"
#include "lookahead/interpreter.h"

#include <string.h>

enum { BYTES_PER_BUCKET = 128, BYTES_PER_PAGE_SLOT = 512 };

/* `check` is the key xor the digest, so that a slot torn by two writers matches no key. */
typedef struct {
    _Atomic uint64_t check;
    _Atomic uint64_t digest;
} DigestSlot;

struct CodeCache {
    uint8_t *arena;
    size_t capacity;
    _Atomic(Block *) *buckets;
    size_t bucket_mask;
    DigestSlot *pages;
    size_t page_mask;
    _Atomic size_t used;
};

static size_t mask_for(size_t slots)
{
    return ((size_t)1 << g_bit_storage(MAX(slots, 2) - 1)) - 1;
}

CodeCache *code_cache_new(size_t bytes)
{
    CodeCache *cache = g_new0(CodeCache, 1);
    cache->arena = g_malloc(bytes);
    cache->capacity = bytes;
    cache->bucket_mask = mask_for(bytes / BYTES_PER_BUCKET);
    cache->buckets = g_malloc0_n(cache->bucket_mask + 1, sizeof *cache->buckets);
    cache->page_mask = mask_for(bytes / BYTES_PER_PAGE_SLOT);
    cache->pages = g_new0(DigestSlot, cache->page_mask + 1);
    return cache;
}

void code_cache_free(CodeCache *cache)
{
    g_free(cache->arena);
    g_free(cache->buckets);
    g_free(cache->pages);
    g_free(cache);
}

void code_cache_empty(CodeCache *cache)
{
    memset(cache->buckets, 0, (cache->bucket_mask + 1) * sizeof *cache->buckets);
    cache->used = 0;
}

uint64_t page_digest(const uint8_t *page)
{
    /* Independent chains keep the multiplier busy. */
    uint64_t chains[4] = {1, 2, 3, 4};
    for (size_t at = 0; at < PAGE_BYTES; at += sizeof chains) {
        uint64_t words[G_N_ELEMENTS(chains)];
        memcpy(words, page + at, sizeof words);
        for (size_t i = 0; i < G_N_ELEMENTS(chains); i++)
            chains[i] = hash_mix(chains[i], words[i]);
    }
    uint64_t digest = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(chains); i++)
        digest = hash_mix(digest, chains[i]);
    return digest | 1;
}

/* A page's blocks get neighbouring buckets, which saves cache misses. */
static _Atomic(Block *) *bucket_of(const CodeCache *cache, uint64_t digest, uint32_t offset)
{
    return &cache->buckets[((digest >> 1) + offset / 8) & cache->bucket_mask];
}

Block *code_cache_find(const CodeCache *cache, uint64_t digest, uint32_t offset)
{
    Block *block = atomic_load_explicit(bucket_of(cache, digest, offset), memory_order_acquire);
    while (block && (block->digest != digest || block->start != offset))
        block = block->next_in_bucket;
    return block;
}

Block *code_cache_add(CodeCache *cache, const Block *block)
{
    size_t size = sizeof *block + block->op_count * sizeof(Op);
    size_t at = atomic_fetch_add(&cache->used, size);
    if (at + size > cache->capacity)
        return NULL;
    Block *copy = memcpy(cache->arena + at, block, size);
    _Atomic(Block *) *bucket = bucket_of(cache, block->digest, block->start);
    Block *first = atomic_load(bucket);
    do
        copy->next_in_bucket = first;
    while (!atomic_compare_exchange_weak(bucket, &first, copy));
    return copy;
}

static uint64_t page_key(uint64_t version, uint64_t address)
{
    return hash_mix(0, version) + address / PAGE_BYTES;
}

uint64_t code_cache_recall_page(const CodeCache *cache, uint64_t version, uint64_t address)
{
    uint64_t key = page_key(version, address);
    DigestSlot *slot = &cache->pages[key & cache->page_mask];
    uint64_t digest = atomic_load_explicit(&slot->digest, memory_order_relaxed);
    return (atomic_load_explicit(&slot->check, memory_order_relaxed) ^ digest) == key ? digest : 0;
}

void code_cache_remember_page(CodeCache *cache, uint64_t version, uint64_t address, uint64_t digest)
{
    uint64_t key = page_key(version, address);
    DigestSlot *slot = &cache->pages[key & cache->page_mask];
    atomic_store_explicit(&slot->digest, digest, memory_order_relaxed);
    atomic_store_explicit(&slot->check, key ^ digest, memory_order_relaxed);
}
