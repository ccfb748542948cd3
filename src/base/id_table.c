#include "base/id_table.h"

#include <string.h>
#include <sys/mman.h>

enum {
    FIRST_CAPACITY = 64,
    HUGE_PAGE_SIZE = 2 << 20,
};

/* A large table is read all over, which small pages make several times slower. */
static IdSlot *new_slots(size_t capacity)
{
    size_t size = capacity * sizeof(IdSlot);
    if (size < HUGE_PAGE_SIZE)
        return g_new0(IdSlot, capacity);
    void *slots = g_aligned_alloc(capacity, sizeof(IdSlot), HUGE_PAGE_SIZE);
    madvise(slots, size, MADV_HUGEPAGE);
    return memset(slots, 0, size);
}

void id_table_clear(IdTable *table)
{
    g_free(table->slots);
    *table = (IdTable){0};
}

void id_table_grow(IdTable *table)
{
    size_t old_capacity = table->slots ? table->mask + 1 : 0;
    size_t capacity = MAX(old_capacity * 2, FIRST_CAPACITY);
    g_autofree IdSlot *old_slots = table->slots;
    table->slots = new_slots(capacity);
    table->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old_slots[i].value_plus_one)
            *id_table_slot(table, old_slots[i].key, old_slots[i].subkey) = old_slots[i];
    }
}
