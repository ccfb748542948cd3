#include "record/numa/memory.h"

enum { CHUNK_PAGES = 512, CHUNK_SIZE = CHUNK_PAGES * SMALL_PAGE_SIZE };

typedef struct {
    uint64_t start;
    uint64_t touched_at[CHUNK_PAGES]; /* or 0 */
    bool is_remapped[CHUNK_PAGES];
    int16_t node_plus_one[CHUNK_PAGES];
} Chunk;

/* Both trees own their keys, which start with an address. */
struct ProcessMemory {
    GTree *blocks;
    GTree *chunks;
    Chunk *last_chunk;
    uint64_t heap_end;
};

static int compare_starts(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

ProcessMemory *process_memory_new(void)
{
    ProcessMemory *memory = g_new0(ProcessMemory, 1);
    memory->blocks = g_tree_new_full(compare_starts, NULL, g_free, NULL);
    memory->chunks = g_tree_new_full(compare_starts, NULL, g_free, NULL);
    return memory;
}

void process_memory_free(ProcessMemory *memory)
{
    g_tree_unref(memory->blocks);
    g_tree_unref(memory->chunks);
    g_free(memory);
}

static Block *last_block_up_to(const ProcessMemory *memory, uint64_t address)
{
    GTreeNode *after = g_tree_upper_bound(memory->blocks, &address);
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(memory->blocks);
    return node ? g_tree_node_key(node) : NULL;
}

const Block *process_memory_block_at(const ProcessMemory *memory, uint64_t address)
{
    const Block *block = last_block_up_to(memory, address);
    return block && address < block->end ? block : NULL;
}

void process_memory_release(ProcessMemory *memory, uint64_t start, uint64_t end)
{
    for (Block *block;
         end > start && (block = last_block_up_to(memory, end - 1)) && block->end > start;)
        g_tree_remove(memory->blocks, block);
}

void process_memory_allocate(ProcessMemory *memory, const Block *block)
{
    process_memory_release(memory, block->start, block->end);
    if (block->end > block->start)
        g_tree_insert(memory->blocks, g_memdup2(block, sizeof *block), NULL);
}

static size_t page_in_chunk(uint64_t address)
{
    return address % CHUNK_SIZE / SMALL_PAGE_SIZE;
}

static Chunk *find_chunk(ProcessMemory *memory, uint64_t address)
{
    uint64_t start = address - address % CHUNK_SIZE;
    if (!memory->last_chunk || memory->last_chunk->start != start) {
        GTreeNode *node = g_tree_lookup_node(memory->chunks, &start);
        memory->last_chunk = node ? g_tree_node_key(node) : NULL;
    }
    return memory->last_chunk;
}

void process_memory_remap(ProcessMemory *memory, uint64_t start, uint64_t end, bool is_heap)
{
    /* Each time that the heap grows, the kernel reports all of it. */
    if (is_heap && end > memory->heap_end)
        start = MAX(start, memory->heap_end);
    if (is_heap)
        memory->heap_end = end;
    uint64_t first = start - start % CHUNK_SIZE;
    for (GTreeNode *node = g_tree_lower_bound(memory->chunks, &first); node;
         node = g_tree_node_next(node)) {
        Chunk *chunk = g_tree_node_key(node);
        if (chunk->start >= end)
            break;
        size_t from = (MAX(start, chunk->start) - chunk->start) / SMALL_PAGE_SIZE;
        size_t to = MIN(end - chunk->start, CHUNK_SIZE) / SMALL_PAGE_SIZE;
        memset(chunk->is_remapped + from, true, to - MIN(from, to));
    }
}

bool process_memory_touch(ProcessMemory *memory, uint64_t address, uint64_t time,
                          uint64_t not_before)
{
    Chunk *chunk = find_chunk(memory, address);
    if (!chunk) {
        chunk = g_new0(Chunk, 1);
        chunk->start = address - address % CHUNK_SIZE;
        g_tree_insert(memory->chunks, chunk, NULL);
    }
    size_t page = page_in_chunk(address);
    if (chunk->touched_at[page] &&
        !(chunk->is_remapped[page] && chunk->touched_at[page] < not_before))
        return false;
    chunk->touched_at[page] = time;
    chunk->is_remapped[page] = false;
    return true;
}

int process_memory_node(ProcessMemory *memory, uint64_t address)
{
    const Chunk *chunk = find_chunk(memory, address);
    return chunk ? chunk->node_plus_one[page_in_chunk(address)] - 1 : -1;
}

int process_memory_set_node(ProcessMemory *memory, uint64_t address, int node)
{
    int before = process_memory_node(memory, address);
    if (memory->last_chunk)
        memory->last_chunk->node_plus_one[page_in_chunk(address)] = (int16_t)(node + 1);
    return before;
}

void process_memory_subtract(const ProcessMemory *memory, uint64_t *pages_by_node)
{
    for (GTreeNode *node = g_tree_node_first(memory->chunks); node; node = g_tree_node_next(node)) {
        const Chunk *chunk = g_tree_node_key(node);
        for (size_t page = 0; page < CHUNK_PAGES; page++) {
            if (chunk->node_plus_one[page])
                pages_by_node[chunk->node_plus_one[page] - 1]--;
        }
    }
}
